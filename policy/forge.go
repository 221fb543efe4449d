package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/policy/cmdline"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

// This file judges what git and gh do at a forge, through the relay.

// gitRule names the rules on repositories: Git(fetch:HOST/PATH) and Git(push:HOST/PATH).
const gitRule = "Git"

// repositoryPattern is such a rule's specifier. The zero value matches nothing.
type repositoryPattern struct {
	kind effect.Kind
	name wildcard
}

func parseRepository(spec specifier) (repositoryPattern, error) {
	kind, known := map[string]effect.Kind{"fetch": effect.Fetch, "push": effect.Push}[spec.key]
	if !known || spec.value == "" {
		return repositoryPattern{}, errors.New("write Git(fetch:github.com/acme/shop) or Git(push:github.com/acme/*)")
	}
	return repositoryPattern{kind: kind, name: wildcard(strings.ToLower(spec.value))}, nil
}

func repositoryRule(s *scope, e *effect.Effect) *rule {
	return first(s.repositories, func(r *rule) bool {
		// What may be pushed to may be read.
		covers := r.repository.kind == e.Kind || r.verdict == Allow && e.Kind == effect.Fetch
		return r.bare() || covers && r.repository.name.matches(strings.ToLower(e.Name))
	})
}

func repositoryRuleFor(e *effect.Effect) string {
	if e.Kind == effect.Push {
		return gitRule + "(push:" + e.Name + ")"
	}
	return gitRule + "(fetch:" + e.Name + ")"
}

// atForge judges a Fetch, a Push or a Post.
func (j *judge) atForge(e *effect.Effect) Decision {
	reach := j.watchedReach(&effect.Effect{Kind: effect.Reach, How: effect.Watched, Name: e.Remote.Host})
	// The admin's list of hosts is not about the repositories that the admin lists.
	isListed := j.places.Boundary != nil && e.Remote.IsOwn
	if reach.Verdict == Deny && !isListed {
		return reach
	}
	if objection := j.forgeObjection(e); objection.Verdict != "" {
		return objection
	}
	switch {
	case j.restrictsOnly:
		return allowed("No rule matches.")
	case e.Kind == effect.Fetch && e.Remote.IsOwn:
		return allowed("Reading the project's own remotes needs no permission.")
	case j.Mode == tool.ModeBypass:
		return allowed("Mode bypassPermissions allows it.")
	case e.Kind == effect.Fetch:
		return j.fetchPermission(e)
	case j.Mode == tool.ModePlan:
		return decided(Deny, "Mode plan refuses %s until the plan is approved.", j.describe(e))
	case e.Kind == effect.Push:
		return j.pushPermission(e)
	}
	return j.postPermission(e)
}

// forgeObjection applies the deny and ask rules on repositories and, to a push, those on git push.
func (j *judge) forgeObjection(e *effect.Effect) (objection Decision) {
	for _, r := range j.rules {
		if r.verdict == Allow || !j.catchesAtForge(r, e) {
			continue
		}
		wasAnswered := r.verdict == Ask && r.command != nil && slices.ContainsFunc(j.ownCommands(), func(c *effect.Command) bool { return j.surelyMatches(r, c) })
		if !wasAnswered {
			found := r.decision()
			found.Reason = fmt.Sprintf("The %s rule %s matches %s.", r.verdict, r.Text, j.describe(e))
			objection = weightier(objection, found)
		}
	}
	return objection
}

func (j *judge) catchesAtForge(r *rule, e *effect.Effect) bool {
	if r.tool == gitRule {
		return repositoryRule(&scope{repositories: []*rule{r}}, e) != nil
	}
	isOnGit := r.command != nil && r.family == tool.BashRules
	return isOnGit && slices.ContainsFunc(pushCommands(e), func(c *effect.Command) bool { return j.surelyMatches(r, c) })
}

// pushCommands spells each of a push's updates as the command that would make it.
func pushCommands(e *effect.Effect) (commands []*effect.Command) {
	for _, u := range e.Remote.Updates {
		argv := []string{"git", "push"}
		if u.New == "" {
			argv = append(argv, "--delete")
		} else if u.IsForced {
			argv = append(argv, "--force")
		}
		ref, _ := u.Branch()
		commands = append(commands, &effect.Command{Argv: append(argv, e.Remote.Alias, strings.TrimPrefix(ref, "refs/tags/"))})
	}
	return commands
}

// ownCommands are those in the call's text, and those that a person has let it start.
func (j *judge) ownCommands() (commands []*effect.Command) {
	for _, own := range j.Effects {
		if own.Kind == effect.Run && own.Command != nil {
			commands = append(commands, cmdline.Spellings(own.Command)...)
		}
	}
	return commands
}

// approvedCommands are those of them that a person has seen and said yes to, of one program.
func (j *judge) approvedCommands(program string) (commands []*effect.Command) {
	for _, own := range j.Effects {
		wasSeen := j.Approved || own.How == effect.Watched
		if own.Kind == effect.Run && wasSeen && cmdline.ProgramName(own.Command.Argv[0]) == program {
			commands = append(commands, own.Command)
		}
	}
	return commands
}

func (j *judge) fetchPermission(e *effect.Effect) Decision {
	if r := repositoryRule(&j.granted, e); r != nil {
		return r.decision()
	}
	path := e.Name[strings.IndexByte(e.Name, '/')+1:]
	namesIt := func(c *effect.Command) bool { return strings.Contains(strings.Join(c.Argv, " "), path) }
	if slices.ContainsFunc(slices.Concat(j.approvedCommands("git"), j.approvedCommands("gh")), namesIt) {
		return allowed("A person has approved the command that names it.")
	}
	return j.noRule(e)
}

// pushPermission lets a grant cover only what adds to a branch other than the default. The rest needs a rule that says git push.
func (j *judge) pushPermission(e *effect.Effect) Decision {
	if !e.Remote.UsesLogin && j.Mode != tool.ModeContained {
		return allowed("The command could make it by itself.")
	}
	decision := allowed("A person has approved the git push that makes it.")
	for i, c := range pushCommands(e) {
		u := e.Remote.Updates[i]
		_, isBranch := u.Branch()
		onlyAdds := isBranch && !u.IsDefault && !u.Loses() && e.Remote.Options == nil
		r := first(j.granted.commands, func(r *rule) bool { return r.command.mentions("push") && r.command.admits(j.subject(c), nil) })
		if r == nil && onlyAdds {
			r = repositoryRule(&j.granted, e)
		}
		switch {
		case r != nil:
			decision = weightier(decision, r.decision())
		case j.approvedPush(u):
		case onlyAdds:
			decision = weightier(decision, j.noRule(e))
		default:
			return personal("A push that forces, deletes, or changes a tag or the default branch asks each time.")
		}
	}
	return decision
}

// approvedPush reports whether a person has said yes to a git push that, by its words, could make the update.
func (j *judge) approvedPush(u effect.Update) bool {
	return slices.ContainsFunc(j.approvedCommands("git"), func(c *effect.Command) bool {
		saysSo := slices.ContainsFunc(c.Argv, func(word string) bool {
			isShort := slices.Contains([]string{"-f", "-d", "-uf", "-fu"}, word)
			isLong := strings.HasPrefix(word, "--force") || word == "--delete"
			isRefspec := strings.HasPrefix(word, "+") || strings.HasPrefix(word, ":")
			return isShort || isLong || isRefspec
		})
		return slices.Contains(c.Argv, "push") && (saysSo || !u.Loses())
	})
}

// postPermission needs each gh command of the call to have been approved, or to be allowed by a rule that names gh.
func (j *judge) postPermission(e *effect.Effect) Decision {
	if j.approvedCommands("gh") != nil {
		return allowed("A person has approved the gh command.")
	}
	var covering *rule
	for _, c := range j.ownCommands() {
		if c.Argv[0] != "gh" {
			continue
		}
		covering = first(j.granted.commands, func(r *rule) bool { return r.command.steps[0].program == "gh" && r.command.admits(j.subject(c), nil) })
		if covering == nil {
			break
		}
	}
	if covering != nil {
		return covering.decision()
	}
	return personal("Each write to %s asks.", e.Name)
}
