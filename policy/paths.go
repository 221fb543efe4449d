package policy

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/policy/cmdline"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

// maxWalked is how many entries are looked at, for one call, to learn whether its recursive commands meet a restricted file.
const maxWalked = 1_000_000

const ownMemory = "The client's own notes on the project need no permission."

// pathRule returns the first rule that matches a path.
func pathRule(rules []*rule, at anchors, name string) *rule {
	for _, r := range rules {
		if r.path == nil || r.path.matches(at, name) {
			return r
		}
	}
	return nil
}

// pathRestriction finds a deny or ask rule for either the link or its target.
func (j *judge) pathRestriction(rules []*rule, e *effect.Effect) (*rule, certainty) {
	if len(rules) == 0 {
		return nil, no
	}
	if e.Path.Real == "" {
		if e.How == effect.AsListing || e.How == effect.AsMention {
			return nil, no
		}
		return rules[0], maybe
	}
	r := pathRule(rules, j.anchors, e.Path.Given)
	if r == nil && e.Path.Real != e.Path.Given {
		r = pathRule(rules, j.anchors, e.Path.Real)
	}
	opensNothing := e.How == effect.AsMention || e.How == effect.AsListing
	switch {
	case r == nil && e.Tree:
		return j.treeRestriction(rules, e)
	case r == nil:
		return nil, no
	case r.path == nil && opensNothing:
		return nil, no // a bare Read is about content
	case e.How == effect.AsListing && !isDir(e.Path.Real):
		return nil, no // a file's name and size are no secret
	case e.How == effect.AsMention:
		return r, maybe
	}
	return r, yes
}

func isDir(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

// treeRestriction looks under a folder for an entry that a rule matches.
func (j *judge) treeRestriction(rules []*rule, e *effect.Effect) (*rule, certainty) {
	rules = slices.DeleteFunc(slices.Clone(rules), func(r *rule) bool { return !cmdline.FollowsLinks(e) && !r.path.reaches(j.anchors, e.Path.Real) })
	if len(rules) == 0 {
		return nil, no
	}
	var found *rule
	finished := j.walk(e, func(name string) bool {
		found = pathRule(rules, j.anchors, name)
		return found == nil
	})
	switch {
	case found != nil:
		return found, maybe
	case !finished:
		return rules[0], maybe
	}
	return nil, no
}

// walk is [cmdline.Walk] within what is left of the call's allowance.
func (j *judge) walk(e *effect.Effect, visit func(name string) bool) bool {
	if j.walked > maxWalked {
		return false
	}
	complete, seen := cmdline.Walk(e, visit)
	j.walked += seen
	return complete
}

// inOwnTemp reports whether an effect stays in the temp folder that the sandbox gives the
// conversation. What forbids reading or writing altogether holds there too.
func (j *judge) inOwnTemp(e *effect.Effect) bool {
	if !cmdline.InTemp(e) || !j.inWholeSandbox() {
		return false
	}
	rules := slices.Concat(j.deny.reads, j.ask.reads)
	if e.Kind == effect.Write {
		if j.Mode == tool.ModePlan || j.permissions.BlockWritesOutsideWorkingDirectories {
			return false
		}
		rules = slices.Concat(j.deny.writes, j.ask.writes)
	}
	return !slices.ContainsFunc(rules, func(r *rule) bool {
		return r.path == nil || r.path.matches(j.anchors, filepath.Join(os.TempDir(), "x", path.Base(e.Name)))
	})
}

// workdir returns the working directory that holds name, or "".
func (j *judge) workdir(name string) string {
	if fspath.Within(j.Root, name) {
		return j.Root
	}
	return holder(j.resolved().workdirs, name)
}

func holder(dirs []string, name string) string {
	for _, dir := range dirs {
		if fspath.Within(dir, name) {
			return dir
		}
	}
	return ""
}

// inTemp reports whether name is in the conversation's temp folder, or is the project's own in /tmp or can become so.
// The file tools may use it if it is inside the boundary.
func (j *judge) inTemp(name string) bool {
	if fspath.Within(j.Temp, name) {
		return j.owns(name)
	}
	if j.inPrivateTemp(name) {
		return true
	}
	// Only a supervisor opens /tmp to a sandboxed command.
	if takesCommand(j.Tool) && !j.watched() {
		return false
	}
	return j.workdir(name) == "" && j.places.TempClaims.MayChange(name)
}

// readable reports whether name can be read without asking.
func (j *judge) readable(name string) bool {
	if j.workdir(name) != "" || j.inTemp(name) || holder(j.resolved().readable, name) != "" {
		return true
	}
	return slices.ContainsFunc(j.places.Spills, func(pattern string) bool { return inSpill(pattern, name) })
}

// inSpill follows links up to the *, and none after it.
func inSpill(pattern, name string) bool {
	root, rest, wild := strings.Cut(filepath.ToSlash(pattern), "/*/")
	below, ok := under(realPath(filepath.FromSlash(root)), name)
	_, below, _ = strings.Cut(below, "/")
	return ok && (!wild || strings.HasPrefix(below+"/", rest+"/"))
}

func (j *judge) readPermission(e *effect.Effect) Decision {
	if e.How == effect.AsMention {
		return allowed("The command's own permission covers its arguments.")
	}
	if j.readable(e.Path.Real) && (!cmdline.FollowsLinks(e) || j.walk(e, j.readable)) {
		return allowed("Reading in the working directories needs no permission.")
	}
	if isUnknownOperand(e) && j.Sandbox.Writes && j.callLimits().ReadsInside {
		return allowed("The sandbox holds the command to reading in the working directories.")
	}
	if j.permissions.BlockReadsOutsideWorkingDirectories {
		return decided(Deny, "The setting blockReadsOutsideWorkingDirectories refuses %s.", j.describe(e))
	}
	if e.How == effect.AsMemory {
		return allowed(ownMemory)
	}
	if j.Mode == tool.ModeContained && !takesCommand(j.Tool) && j.commandCouldRead(e.Path.Real) {
		return allowed("Mode contained lets the file tools read what a command could.")
	}
	return j.byRule(j.allowingRule(j.granted.reads, e), e)
}

func (j *judge) writePermission(e *effect.Effect) Decision {
	// Of a name that only the run can tell, the sandbox keeps it inside and the supervisor judges it.
	inside := j.workdir(e.Path.Real) != "" || e.Path.Real == "" && j.guardsWrites()
	switch {
	case j.Mode == tool.ModePlan:
		return decided(Deny, "Mode plan refuses %s until the plan is approved.", j.describe(e))
	case !inside && j.permissions.BlockWritesOutsideWorkingDirectories:
		return decided(Deny, "The setting blockWritesOutsideWorkingDirectories refuses %s.", j.describe(e))
	case e.How == effect.AsMemory:
		return allowed(ownMemory)
	case j.inTemp(e.Path.Real):
		return allowed("The project's own temp files need no permission.")
	case inside && j.acceptsEdits():
		return decided(Allow, "Mode %s allows edits in the working directories.", j.Mode)
	case j.isContained() && !j.isWritable(e.Path.Real):
		return j.outsidePermission(e)
	}
	r := j.allowingRule(j.granted.writes, e)
	if r == nil && e.Command != nil && e.Path.Real != "" {
		r = j.redirectRule(e.Command)
	}
	return j.byRule(r, e)
}

// allowingRule returns one of the rules on paths that allows the effect, or else a rule for the command that names the file.
func (j *judge) allowingRule(rules []*rule, e *effect.Effect) *rule {
	r := first(rules, func(r *rule) bool {
		if r.path == nil {
			return e.Path.Real != ""
		}
		return j.admitsPath(r.path, e.Path)
	})
	if r == nil && e.Command != nil && e.How != effect.Directly {
		return j.commandRule(e.Command)
	}
	return r
}

// admitsPath needs both link and target to match, unless the link only leads to the root from outside.
func (j *judge) admitsPath(p *pathPattern, name fspath.Path) bool {
	if name.Real == "" || !p.matches(j.anchors, name.Real) {
		return false
	}
	return name.Given == name.Real || p.matches(j.anchors, name.Given) || j.workdir(name.Given) == ""
}

// redirectRule returns an allow rule that spells out each of a command's redirects.
func (j *judge) redirectRule(c *effect.Command) *rule {
	return first(j.granted.commands, func(r *rule) bool {
		if len(r.command.steps) != 1 || len(c.Redirects) == 0 {
			return false
		}
		s := r.command.steps[0]
		return slices.Equal(s.redirects, j.subject(c).Redirects) && s.admits(j.subject(c))
	})
}
