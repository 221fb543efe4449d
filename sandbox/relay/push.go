package relay

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/tool/effect"
)

const (
	maxUpdates = 10_000
	// maxDescribed is how many of a push's refs are shown with their commits, and maxCommits how many of those.
	maxDescribed = 5
	maxCommits   = 30
)

// The capabilities of git's protocol that bear on the relay; see gitprotocol-capabilities(5).
const (
	pushOptions    = "push-options"
	sideBand       = "side-band-64k"
	reportStatus   = "report-status"
	reportStatusV2 = "report-status-v2"
)

// push is one that is about to be made.
type push struct {
	to remote
	// dir is the repository that it comes from, in the sandbox.
	dir       string
	usesLogin bool
	// advertise has read look at the start of what the remote tells a fetch.
	advertise func(ctx context.Context, read func(io.Reader))
}

// readPacket reads one line of git's protocol. It returns nil for the end of a list.
func readPacket(stream io.Reader) ([]byte, error) {
	var prefix [4]byte
	if _, err := io.ReadFull(stream, prefix[:]); err != nil {
		return nil, err
	}
	length, err := strconv.ParseUint(string(prefix[:]), 16, 16)
	if err != nil || length > 0 && length <= 4 {
		return nil, errors.New("that is not git's protocol")
	}
	if length == 0 {
		return nil, nil
	}
	line := make([]byte, length-4)
	_, err = io.ReadFull(stream, line)
	return line, err
}

var updateLine = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64}) ([0-9a-f]{40}|[0-9a-f]{64}) (refs/[^\x00-\x20]+)\n?$`)
})

// pushRequest is what a push starts with.
type pushRequest struct {
	updates               []effect.Update
	capabilities, options []string
}

// readPushRequest reads the list of updates, and the options that follow it. No object comes before them.
func readPushRequest(stream io.Reader) (r pushRequest, err error) {
	for lines := 0; ; lines++ {
		line, err := readPacket(stream)
		if err != nil {
			return r, err
		}
		if line == nil {
			break
		}
		command, capabilities, _ := strings.Cut(string(line), "\x00")
		for _, name := range []string{pushOptions, sideBand, reportStatus, reportStatusV2} {
			if slices.Contains(strings.Fields(capabilities), name) {
				r.capabilities = append(r.capabilities, name)
			}
		}
		switch fields := updateLine().FindStringSubmatch(command); {
		case lines == maxUpdates:
			return r, fmt.Errorf("a push may update %d refs", maxUpdates)
		case fields != nil:
			r.updates = append(r.updates, effect.Update{Old: withoutZeros(fields[1]), New: withoutZeros(fields[2]), Ref: fields[3]})
		case !strings.HasPrefix(command, "shallow "):
			return r, fmt.Errorf("a push with the line %.40q cannot be judged; a signed one needs dangerouslyDisableSandbox", command)
		}
	}
	for r.wants(pushOptions) && len(r.options) < maxUpdates {
		line, err := readPacket(stream)
		if line == nil || err != nil {
			return r, err
		}
		r.options = append(r.options, string(line))
	}
	return r, nil
}

func (r pushRequest) wants(capability string) bool {
	return slices.Contains(r.capabilities, capability)
}

// withoutZeros turns the id that stands for no commit into "".
func withoutZeros(id string) string {
	if strings.Trim(id, "0") == "" {
		return ""
	}
	return id
}

// judgePush reads the start of a push from stream, and has it judged. It returns what it has read, to be sent on.
func (s *Session) judgePush(ctx context.Context, p push, stream io.Reader) ([]byte, error) {
	var start bytes.Buffer
	request, err := readPushRequest(io.TeeReader(stream, &start))
	if err != nil || request.updates == nil {
		return start.Bytes(), err
	}
	e := p.to.effect(effect.Push)
	e.Remote.IsOwn, e.Remote.UsesLogin, e.Remote.Options = s.isOwn(p.to), p.usesLogin, request.options
	e.Remote.Alias = p.to.name()
	if i := slices.IndexFunc(s.own, p.to.isSameAs); i >= 0 {
		e.Remote.Alias = s.own[i].alias
	}
	defaultBranch := s.defaultBranch(ctx, p)
	for _, u := range request.updates {
		u.IsDefault = slices.Contains([]string{defaultBranch, "refs/heads/main", "refs/heads/master"}, u.Ref) || defaultBranch == ""
		u.IsForced = u.Old != "" && u.New != "" && !s.descends(ctx, p.dir, u)
		e.Remote.Updates = append(e.Remote.Updates, u)
	}
	if err := s.seek(e, s.describePush(ctx, p, e)); err != nil {
		return nil, request.reject(err)
	}
	return start.Bytes(), nil
}

var symbolicHead = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[\x00 ]symref=HEAD:(\S+)`) })

// defaultBranch asks the remote, since a command can change what the repository remembers. It is "" if there is no answer.
func (s *Session) defaultBranch(ctx context.Context, p push) (ref string) {
	if known, ok := s.defaultBranches.Load(p.to.url()); ok {
		return known.(string)
	}
	p.advertise(ctx, func(stream io.Reader) {
		line, err := readPacket(stream)
		if bytes.HasPrefix(line, []byte("# service")) {
			_, _ = readPacket(stream) // the end of HTTP's heading
			line, err = readPacket(stream)
		}
		if err != nil {
			return
		}
		ref = "HEAD" // of an empty repository
		if found := symbolicHead().FindSubmatch(line); found != nil {
			ref = string(found[1])
			s.defaultBranches.Store(p.to.url(), ref)
		}
	})
	return ref
}

func (s *Session) describePush(ctx context.Context, p push, e effect.Effect) string {
	var text strings.Builder
	fmt.Fprintf(&text, "Push to %s", e.Name)
	if e.Remote.Alias != e.Name {
		fmt.Fprintf(&text, " (%s)", e.Remote.Alias)
	}
	for _, u := range e.Remote.Updates {
		fmt.Fprintf(&text, "\n%s", describeUpdate(u))
	}
	for _, option := range e.Remote.Options {
		fmt.Fprintf(&text, "\nwith the option %s", termtext.Line(option, 200))
	}
	for _, u := range e.Remote.Updates[:min(len(e.Remote.Updates), maxDescribed)] {
		text.WriteString(s.describeCommits(ctx, p.dir, u, e.Remote.Alias))
	}
	return text.String()
}

func describeUpdate(u effect.Update) string {
	name := u.Ref
	if branch, ok := u.Branch(); ok {
		name = "the branch " + branch
	}
	if u.IsDefault {
		name += ", which counts as a default branch"
	}
	switch {
	case u.New == "":
		return "DELETE " + name
	case u.Old == "":
		return fmt.Sprintf("Create %s, at %.8s", name, u.New)
	case u.IsForced:
		return fmt.Sprintf("FORCE %s, from %.8s to %.8s", name, u.Old, u.New)
	}
	return fmt.Sprintf("Add to %s, from %.8s to %.8s", name, u.Old, u.New)
}

// describeCommits lists what an update adds and drops, with a diffstat.
func (s *Session) describeCommits(ctx context.Context, dir string, u effect.Update, alias string) (text string) {
	if u.New == "" {
		return ""
	}
	list := func(heading string, revisions ...string) {
		commits := s.sandbox.Git(ctx, dir, "", slices.Concat([]string{"log", "--no-show-signature", "--format=  %h %s", fmt.Sprint("-", maxCommits+1)}, revisions)...)
		lines := strings.SplitAfter(commits, "\n")
		if len(lines) > maxCommits+1 {
			commits = strings.Join(lines[:maxCommits], "") + "  and more"
		}
		if commits != "" {
			text += "\n\n" + heading + ":\n" + strings.TrimRight(commits, "\n")
		}
	}
	known := cmp.Or(u.Old, "--remotes="+alias)
	list("Commits for "+u.Ref, u.New, "--not", known)
	if u.IsForced {
		list("Commits that it DROPS", u.Old, "--not", u.New)
	}
	base := u.Old
	if base == "" {
		added := s.sandbox.Git(ctx, dir, "", "rev-list", "--boundary", u.New, "--not", known)
		if added == "" && s.sandbox.Git(ctx, dir, "", "rev-parse", "--verify", "--quiet", u.New+"^{commit}") != "" {
			return "\n\nNo commit for " + u.Ref + " is new, going by the remote-tracking branches."
		}
		_, boundary, _ := strings.Cut(added, "-")
		base, _, _ = strings.Cut(cmp.Or(boundary, s.sandbox.Git(ctx, dir, "", "hash-object", "-t", "tree", "--stdin")), "\n")
	}
	if stat := s.sandbox.Git(ctx, dir, "", "diff-tree", "-r", "--stat=100,70,30", base, u.New); stat != "" {
		text += "\n\n" + strings.TrimRight(stat, "\n")
	}
	return text
}
