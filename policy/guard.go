package policy

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

// guard applies the rules to what an allowed call comes across.
type guard struct {
	policy  *Policy
	req     Request
	anchors anchors
	// hiding are the rules whose files a walk leaves out.
	hiding []*rule
}

// Guard returns the guard for a call that was allowed or approved.
func (p *Policy) Guard(req Request) tool.Guard {
	j := p.judge(req)
	g := &guard{policy: p, req: j.Request, anchors: j.anchors, hiding: slices.Clip(j.deny.reads)}
	for _, r := range j.ask.reads {
		// A person has already answered an ask rule that matches the call itself.
		if !slices.ContainsFunc(req.Effects, func(e effect.Effect) bool {
			return e.Kind == effect.Read && (r.path == nil || r.path.matches(j.anchors, e.Path.Real))
		}) {
			g.hiding = append(g.hiding, r)
		}
	}
	return g
}

func (g *guard) Hides(path string, _ bool) bool {
	for _, r := range g.hiding {
		if r.path == nil || r.path.matches(g.anchors, path) {
			return true
		}
	}
	return g.policy.secret(path) || g.policy.foreign(path)
}

func (g *guard) Check(e effect.Effect) error {
	req := g.req
	// A hook that allowed the call has not seen this effect.
	req.Effects, req.HookAllowed = []effect.Effect{e}, false
	j := g.policy.judge(req)
	j.blanket = j.blanketAllow()
	d := j.effect(&e)
	if d.Verdict == Allow || d.Verdict == Ask && slices.ContainsFunc(g.req.Effects, func(own effect.Effect) bool { return g.covers(own, e) }) {
		return nil
	}
	if d.Verdict == Ask {
		return errors.New(d.Reason + " Make it a call of its own, so that a person can be asked.")
	}
	return errors.New(d.Reason)
}

// covers reports whether permission for own, an effect of the call, extends to e.
func (g *guard) covers(own, e effect.Effect) bool {
	switch e.Kind {
	case effect.Read:
		return own.Kind == effect.Write && own.Path.Real == e.Path.Real && e.Path.Real != "" || own.Kind == effect.Read && fspath.Within(own.Path.Real, e.Path.Real) &&
			(own.Path.Real == e.Path.Real || !g.Hides(e.Path.Real, false) && !g.Hides(e.Path.Given, false))
	case effect.Write:
		return own.Kind == effect.Write && own.Path.Real == e.Path.Real && e.Path.Real != ""
	}
	return own == e
}

func (g *guard) Profile() *confine.Profile {
	p, root := g.policy, g.req.Root
	if !p.confines(g.req) && p.places.Isolation == nil {
		// No root starts with a NUL.
		return cached(p, p.profiles, "\x00"+root, func() *confine.Profile {
			return &confine.Profile{Workdirs: realPaths([]string{root}, p.resolved().workdirs)}
		})
	}
	return cached(p, p.profiles, root, func() *confine.Profile { return p.profile(root) })
}

// logins are the places under home that hold keys and tokens. A browser's profile can hold a session of the console.
const logins = `.ssh .gnupg .aws .azure .kube .oci .docker/config.json .netrc .git-credentials .vault-token .pypirc .pgpass
	.config/gcloud .config/gh .config/glab-cli .config/doctl .config/op .config/git/credentials .config/github-copilot
	.terraform.d/credentials.tfrc.json .cargo/credentials .cargo/credentials.toml .gem/credentials .password-store .local/share/keyrings
	.claude.json .claude/.credentials.json .codex/auth.json .gemini/oauth_creds.json .local/share/opencode/auth.json Library/Keychains
	.mozilla .config/mozilla .librewolf .config/google-chrome .config/chromium .config/microsoft-edge .config/BraveSoftware .config/vivaldi
	snap/firefox snap/chromium .var/app/org.mozilla.firefox .var/app/com.google.Chrome .var/app/org.chromium.Chromium`

func (p *Policy) profile(root string) *confine.Profile {
	places, files, network := p.resolved(), p.sandbox.Filesystem, p.sandbox.Network
	profile := &confine.Profile{
		Enabled:    true,
		Required:   p.sandbox.FailIfUnavailable,
		Workdirs:   realPaths([]string{root}, places.workdirs),
		Writable:   slices.Clone(files.AllowWrite),
		ReadOnly:   slices.Concat(places.guarded, files.DenyWrite),
		Hidden:     append([]string{places.state}, files.DenyRead...),
		Readable:   realPaths([]string{places.output}, files.AllowRead),
		Sockets:    network.AllowUnixSockets,
		AllSockets: network.AllowAllUnixSockets,
		AllowHost:  p.hostFilter(),

		WithheldEnv: p.sandbox.Credentials.Variables(),
	}
	profile.Readable = slices.DeleteFunc(profile.Readable, func(path string) bool {
		return fspath.Within(places.state, path) && !fspath.Within(places.output, path)
	})
	if places.home != "" {
		for name := range strings.FieldsSeq(logins) {
			profile.Hidden = append(profile.Hidden, filepath.Join(places.home, name))
		}
	}
	var hidden, readOnly []*rule
	for _, r := range p.rules {
		fixed := r.path != nil && r.path.base != "" && r.path.rest == ""
		switch edits := r.tool == "Edit" || r.tool == "Write"; {
		case r.path == nil || r.verdict == Ask || !edits && r.tool != "Read":
		case r.verdict == Allow:
			if fixed && edits {
				profile.Writable = append(profile.Writable, onDisk(r.path.base))
			}
		case fixed && edits:
			profile.ReadOnly = append(profile.ReadOnly, onDisk(r.path.base))
		case fixed:
			profile.Hidden = append(profile.Hidden, onDisk(r.path.base))
		case edits:
			readOnly = append(readOnly, r)
		default:
			hidden = append(hidden, r)
			// Watching a whole disk or home folder would cost too much; the rules still hold there.
			if base := r.path.realBase(); base != "" && holder(profile.Workdirs, base) == "" && filepath.Dir(base) != base && !fspath.Within(base, places.home) {
				profile.MaskRoots = append(profile.MaskRoots, base)
			}
		}
	}
	profile.Writable, profile.ReadOnly, profile.Hidden = realPaths(profile.Writable), realPaths(profile.ReadOnly), realPaths(profile.Hidden)
	if p.places.Isolation != nil {
		p.cellProfile(profile)
	}
	j := &judge{anchors: anchors{root, p.places.Workspace, p.anyCase()}}
	profile.Mask = func(path string, _ bool) confine.Access {
		if j.pathRule(hidden, path) != nil && holder(profile.Readable, path) == "" {
			return confine.Hidden
		}
		below, _ := under(holder(profile.Workdirs, path), path)
		// Packages bring such files with them, and worktrees are made inside .claude.
		exempt := strings.Contains(below, "node_modules/") || strings.HasSuffix(below, ".claude")
		if j.pathRule(readOnly, path) != nil || !exempt && protected(below, false) {
			return confine.ReadOnly
		}
		return confine.Open
	}
	return profile
}

// realPaths follows the links in each name, and drops empty and repeated ones.
func realPaths(lists ...[]string) (found []string) {
	seen := map[string]bool{"": true, os.DevNull: true}
	for _, name := range slices.Concat(lists...) {
		if name = realPath(name); !seen[name] {
			seen[name] = true
			found = append(found, name)
		}
	}
	return found
}

// hostFilter returns nil until sandbox.network lists a domain. WebFetch's domain rules then count as well.
func (p *Policy) hostFilter() func(host string) bool {
	network := p.sandbox.Network
	onlyListed := p.sandbox.HasAllowlist()
	if !onlyListed && len(network.DeniedDomains) == 0 {
		return nil
	}
	matcher := func(domains []string, verdict Verdict) func(string) bool {
		var patterns []hostPattern
		for _, domain := range domains {
			if pattern, err := parseHost(domain); err == nil {
				patterns = append(patterns, pattern)
			}
		}
		for _, r := range p.rules {
			overruled := verdict == Allow && network.AllowManagedDomainsOnly && !r.Managed
			if r.host != "" && r.verdict == verdict && !overruled {
				patterns = append(patterns, r.host)
			}
		}
		return func(host string) bool {
			return slices.ContainsFunc(patterns, func(h hostPattern) bool { return h.matches(host) })
		}
	}
	allows, denies := matcher(network.AllowedDomains, Allow), matcher(network.DeniedDomains, Deny)
	return func(host string) bool { return !denies(host) && (!onlyListed || allows(host)) }
}
