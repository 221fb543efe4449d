package policy

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/tool"
)

// logins are the places under home that hold keys and tokens. A browser's profile can hold a session of the console.
const logins = `.ssh .gnupg .aws .azure .kube .oci .docker/config.json .netrc .git-credentials .vault-token .pypirc .pgpass
	.config/gcloud .config/gh .config/glab-cli .config/doctl .config/op .config/git/credentials .config/github-copilot
	.terraform.d/credentials.tfrc.json .cargo/credentials .cargo/credentials.toml .gem/credentials .password-store .local/share/keyrings
	.claude.json .claude/.credentials.json .codex/auth.json .gemini/oauth_creds.json .local/share/opencode/auth.json Library/Keychains
	.mozilla .config/mozilla .librewolf .config/google-chrome .config/chromium .config/microsoft-edge .config/BraveSoftware .config/vivaldi
	snap/firefox snap/chromium .var/app/org.mozilla.firefox .var/app/com.google.Chrome .var/app/org.chromium.Chromium
	Library/Safari Library/Cookies Library/Containers/com.apple.Safari`

// macBrowsers are the profiles under ~/Library/Application Support.
const macBrowsers = `Google/Chrome Chromium Firefox BraveSoftware Vivaldi Arc com.operasoftware.Opera`

// Profile is the sandbox for a process that no call starts, such as an upstream server.
func (p *Policy) Profile() *confine.Profile { return p.Guard(Request{}).Profile() }

type profileKey struct {
	root                string
	confined, contained bool
}

// profile returns the sandbox for the call's processes.
func (j *judge) profile() *confine.Profile {
	key := profileKey{root: j.Root, confined: j.confines(j.Request) || j.places.Boundary != nil, contained: j.Mode == tool.ModeContained}
	return cached(j.ruleset, j.profiles, key, func() *confine.Profile {
		if !key.confined {
			return &confine.Profile{Workdirs: realPaths([]string{key.root}, j.resolved().workdirs), TempClaims: j.places.TempClaims}
		}
		return j.buildProfile(key.root, key.contained)
	})
}

func (p *ruleset) buildProfile(root string, contained bool) *confine.Profile {
	places, files, network := p.resolved(), p.sandbox.Filesystem, p.sandbox.Network
	profile := &confine.Profile{
		Enabled:     true,
		Required:    p.sandbox.FailIfUnavailable,
		Workdirs:    realPaths([]string{root}, places.workdirs),
		Writable:    slices.Clone(files.AllowWrite),
		ReadOnly:    slices.Concat(places.guarded, files.DenyWrite),
		Hidden:      append([]string{places.state}, files.DenyRead...),
		StateDir:    places.state,
		Sockets:     network.AllowUnixSockets,
		AllSockets:  network.AllowAllUnixSockets,
		AllowHost:   p.hostFilter(contained),
		TempClaims:  p.places.TempClaims,
		Caches:      places.caches,
		WithheldEnv: p.sandbox.Credentials.Variables(),
	}
	if contained {
		profile.IsSecret = p.isSecretVariable
	}
	if places.home != "" {
		for name := range strings.FieldsSeq(logins) {
			profile.Hidden = append(profile.Hidden, filepath.Join(places.home, name))
		}
		if runtime.GOOS == "darwin" {
			for _, name := range append(strings.Fields(macBrowsers), "Microsoft Edge") {
				profile.Hidden = append(profile.Hidden, filepath.Join(places.home, "Library", "Application Support", name))
			}
		}
	}
	m := &masks{anchors: anchors{root, p.places.Workspace, p.anyCase()}, profile: profile, output: places.output}
	for _, r := range p.rules {
		m.add(r, places.home)
	}
	profile.Writable = realPaths(profile.Writable)
	profile.ReadOnly = realPaths(profile.ReadOnly)
	profile.Hidden = realPaths(profile.Hidden)
	profile.Readable = realPaths([]string{places.output}, files.AllowRead)
	profile.Mask, profile.MayMask, profile.Patterns = m.access, m.nameTest(), m.patterns
	p.isolate(profile)
	profile.Readable = slices.DeleteFunc(profile.Readable, func(path string) bool { return p.staysHidden(path, m.anchors) })
	if p.sandbox.FailIfUnavailable {
		profile.NeedsMasks = p.rulesInside(slices.Concat(profile.Workdirs, profile.Writable), m.anchors)
	}
	return profile
}

// staysHidden reports whether a deny outweighs the entry of allowRead for path. One inside a folder of denyRead does reopen it.
func (p *ruleset) staysHidden(path string, at anchors) bool {
	places := p.resolved()
	if fspath.Within(places.output, path) {
		return false
	}
	if fspath.Within(places.state, path) || slices.Contains(realPaths(p.sandbox.Filesystem.DenyRead), path) {
		return true
	}
	return slices.ContainsFunc(p.rules, func(r *rule) bool {
		return r.verdict == Deny && r.is(tool.ReadRules) && r.path != nil && r.path.matches(at, path)
	})
}

// rulesInside names the denies that could match inside one of the writable folders.
func (p *ruleset) rulesInside(writable []string, at anchors) (names []string) {
	for _, r := range p.rules {
		reaches := func(dir string) bool { return r.path.reaches(at, dir) }
		if r.verdict == Deny && r.bindsSandbox() && slices.ContainsFunc(writable, reaches) {
			names = append(names, r.Text)
		}
	}
	for _, path := range realPaths(p.sandbox.Filesystem.DenyRead, p.sandbox.Filesystem.DenyWrite) {
		if holder(writable, path) != "" {
			names = append(names, path)
		}
	}
	return names
}

// bindsSandbox reports whether the rule is one on the paths that any program reads or changes.
func (r *rule) bindsSandbox() bool {
	return r.path != nil && (r.is(tool.ReadRules) || r.is(tool.EditRules) || r.tool == writeRule)
}

// masks sorts the rules on paths into a profile: fixed paths into its lists, and patterns into its Mask.
type masks struct {
	anchors          anchors
	profile          *confine.Profile
	output           string
	hidden, readOnly []*rule
}

func (m *masks) add(r *rule, home string) {
	if !r.bindsSandbox() || r.verdict == Ask {
		return
	}
	profile := m.profile
	fixed := r.path.base != "" && r.path.rest == ""
	edits := r.family == tool.EditRules
	switch {
	case r.verdict == Allow:
		if fixed && edits {
			profile.Writable = append(profile.Writable, onDisk(r.path.base))
		}
	case fixed && edits:
		profile.ReadOnly = append(profile.ReadOnly, onDisk(r.path.base))
	case fixed:
		profile.Hidden = append(profile.Hidden, onDisk(r.path.base))
	case edits:
		m.readOnly = append(m.readOnly, r)
	default:
		m.hidden = append(m.hidden, r)
		base := r.path.realBase()
		// Watching a whole disk or home folder would cost too much; the rules still hold there.
		tooLarge := filepath.Dir(base) == base || fspath.Within(base, home)
		if base != "" && !tooLarge && holder(profile.Workdirs, base) == "" {
			profile.MaskRoots = append(profile.MaskRoots, base)
		}
	}
}

// access implements [confine.Profile.Mask].
func (m *masks) access(path string, _ bool) confine.Access {
	if pathRule(m.hidden, m.anchors, path) != nil && !fspath.Within(m.output, path) {
		return confine.Hidden
	}
	if pathRule(m.readOnly, m.anchors, path) != nil {
		return confine.ReadOnly
	}
	below, _ := under(holder(m.profile.Workdirs, path), path)
	if protectedFromCommands(below) {
		return confine.ReadOnly
	}
	return confine.Open
}

// nameTest returns a [confine.Profile.MayMask].
func (m *masks) nameTest() func(name string) bool {
	var needles []string
	for _, r := range slices.Concat(m.hidden, m.readOnly) {
		needles = append(needles, r.path.nameNeedle())
	}
	return func(name string) bool {
		if !isASCII(name) {
			return true // it has other spellings
		}
		name = strings.ToLower(name)
		return mayBeProtected(name) || slices.ContainsFunc(needles, func(needle string) bool { return strings.Contains(name, needle) })
	}
}

// realPaths follows the links in each name, and drops empty and repeated ones.
func realPaths(lists ...[]string) (found []string) {
	seen := map[string]bool{"": true, os.DevNull: true}
	for _, name := range slices.Concat(lists...) {
		name = realPath(name)
		if !seen[name] {
			seen[name] = true
			found = append(found, name)
		}
	}
	return found
}
