package cmdline

import (
	"path"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/tool/effect"
)

// optionEffects records what a command's options read, write and run.
func (a *analyzer) optionEffects(c *effect.Command, p *program, line commandLine) {
	optionsReadFiles := p.reads+p.deep+p.lists != "" && p.operands != changed && p.operands != removed
	if line.unsure && p.role >= effect.Editing && optionsReadFiles {
		a.touch(effect.Effect{Kind: effect.Read, How: p.operands.reading(), Command: c}, effect.Gap)
	}
	for _, o := range line.options {
		switch {
		case listed(p.values, o.name) && p.only == "":
		case listed(p.attached, o.name) && !listed(p.runs, o.name):
		case o.in(p.reads):
			a.touch(effect.Effect{Kind: effect.Read, How: effect.AsOperand, Command: c}, o.file())
		case o.in(p.lists):
			a.touch(effect.Effect{Kind: effect.Read, How: effect.AsOperand, Command: c}, o.file())
			a.touch(effect.Effect{Kind: effect.Read, How: effect.AsOperand, Command: c}, effect.Gap)
		case o.in(p.writes):
			a.needsRule(c)
			a.touch(effect.Effect{Kind: effect.Write, How: effect.AsOperand, Command: c}, o.file())
		case o.in(p.runs):
			a.startScript(c, o.value)
			c.Role = effect.Launcher
		case o.in(p.obscures) && p.grammar != wrapperGrammar:
			a.mayRunUnseen(c, "the command that it starts is not plain to see")
		case o.in(p.acts), p.only != "" && !o.in(p.only) && !o.in(p.values):
			a.needsRule(c)
		case c.Role < effect.Editing:
			a.mention(c, []string{o.value})
		}
	}
}

// savesGlobalSetting reports whether a line of git config sets or unsets something for the user.
func savesGlobalSetting(line commandLine) bool {
	sets := len(line.operands) >= 2 && line.operands[0] != "get" && !line.has("--get --get-all --get-regexp --get-urlmatch")
	return line.has("--global") && (sets || line.has("--unset --unset-all --remove-section"))
}

// changesOnlyIndex knows a line such as git rm --cached. It admits only a few other options, since some undo that one.
func changesOnlyIndex(p *program, line commandLine) bool {
	isOther := func(o option) bool { return !o.in(p.indexOnly) && !o.in("-r -f --force -q --quiet --ignore-unmatch") }
	return line.has(p.indexOnly) && !line.unsure && !slices.ContainsFunc(line.options, isOther)
}

// operandEffects records the files that a command's operands name.
func (a *analyzer) operandEffects(c *effect.Command, p *program, line commandLine) {
	operands := line.operands
	if p.most > 0 && len(operands) >= p.most && !line.has(p.anyNumber) {
		a.needsRule(c)
		isAlias := func(word string) bool { return strings.HasPrefix(strings.ToLower(word), "alias.") }
		if p.configures == always && slices.ContainsFunc(operands, isAlias) {
			a.mayRunUnseen(c, "an alias gives a command another name")
		}
	}
	if p.global != "" && savesGlobalSetting(line) {
		a.touch(effect.Effect{Kind: effect.Write, How: effect.AsOperand, Command: c}, a.value("HOME")+"/"+p.global)
	}
	if p.folder > 0 && len(operands) >= p.folder && !hasGap(operands[p.folder-1]) {
		a.touch(effect.Effect{Kind: effect.Write, How: effect.AsOperand, Command: c}, operands[p.folder-1])
	}
	firstIsNoFile := p.skip > 0 && !line.has(p.noSkip)
	if firstIsNoFile && len(operands) > 0 && !mayBeSeveral(operands[0]) {
		operands = operands[1:]
	}
	e := effect.Effect{Kind: effect.Read, How: p.operands.reading(), Command: c, Tree: p.deep == always || line.has(p.deep)}
	if line.values(p.describes) != nil {
		e.How, e.Tree = effect.AsListing, false
		if len(operands) == 0 {
			operands = []string{"."}
		}
	}
	if e.Tree {
		e.Walk = p.walk(line)
	}
	defaultsToHere := p.here && (e.Tree || p.operands == listedOnly)
	readsPipeInstead := p.prefersStdin && a.piped()
	if len(operands) == 0 && defaultsToHere && !readsPipeInstead {
		operands = []string{"."}
	}
	if changesOnlyIndex(p, line) {
		return
	}
	use := p.operands
	if line.has(p.inPlace) {
		use = changed
		if c.Role == effect.Harmless {
			c.Role = p.inPlaceRole
		}
		a.touchAll(e, operands)
		if suffix, _ := line.value(p.inPlace); strings.ContainsAny(suffix, "/*"+effect.Gap) {
			a.touch(effect.Effect{Kind: effect.Write, How: effect.AsOperand, Command: c}, effect.Gap) // the backup can go anywhere
		}
	}
	switch use {
	case words:
		if c.Role < effect.Editing {
			a.mention(c, operands)
		}
	case restored:
		a.mention(c, operands)
		e.Kind = effect.Write
		for _, word := range operands {
			if _, info, _ := a.resolve(a.dir(), word); info != nil && !info.IsDir() {
				a.touch(e, word)
			}
		}
	case scripts:
		for _, script := range operands {
			a.startScript(c, script)
		}
	case read, listedOnly:
		a.touchAll(e, operands)
	case revisions:
		// After a pattern, git grep takes commits as well as files.
		namesFiles := func(word string) bool {
			_, info, _ := a.resolve(a.dir(), word)
			return info != nil || strings.Contains(word, "*")
		}
		if p.here && !slices.ContainsFunc(operands, namesFiles) {
			operands = append(operands, ".")
		}
		a.revisions(e, append(operands, line.values("-L")...))
	case filtered:
		a.touchAll(e, operands[:min(1, len(operands))])
		e.Kind = effect.Write
		if len(operands) > 1 || slices.ContainsFunc(operands, hasGap) {
			a.needsRule(c)
			a.touchAll(e, operands[len(operands)-1:])
		}
	case copied, moved, linked:
		a.copies(e, use, line)
	case changed, removed, output:
		e.Kind, e.How = effect.Write, use.writing()
		a.touchAll(e, operands)
	}
}

// mayBeSeveral reports whether a word may turn out to be any number of words.
func mayBeSeveral(word string) bool { return strings.Contains(word, effect.Gaps) }

// piped reports whether the current command reads from a pipe.
func (a *analyzer) piped() bool { return a.after != nil && a.after.Op == "|" && a.via == nil }

func (a *analyzer) touchAll(e effect.Effect, words []string) {
	for _, word := range words {
		// A lone dash is the standard input to a reader, but a file to rm.
		if word != "-" || e.Kind == effect.Write {
			a.touch(e, word)
		}
	}
}

// revisions records the files among git's operands, which can also be commits, as in HEAD:.env.
func (a *analyzer) revisions(e effect.Effect, operands []string) {
	for _, word := range operands {
		if i := strings.LastIndex(word, ":"); i >= 0 {
			word = word[i+1:]
		}
		if strings.HasPrefix(word, digits) && !strings.Contains(word, "/") && strings.Count(word, effect.Gap) == 1 {
			continue // a commit's id
		}
		// Git matches a pattern against every path.
		if strings.ContainsAny(word, "*?[") && !hasGap(word) {
			a.touch(effect.Effect{Kind: effect.Read, How: effect.AsOperand, Command: e.Command, Tree: true, Walk: &effect.Walk{Only: []string{path.Base(word)}}}, ".")
			continue
		}
		if _, info, _ := a.resolve(a.dir(), word); info != nil && info.IsDir() && !e.Tree {
			a.touch(effect.Effect{Kind: effect.Read, How: effect.AsListing, Command: e.Command}, word)
		}
		a.touch(e, word)
	}
}

// copies records what cp, mv and ln read and make.
func (a *analyzer) copies(e effect.Effect, use operandUse, line commandLine) {
	sources, target := line.operands, "."
	folder, intoFolder := line.value("-t --target-directory")
	switch {
	case intoFolder:
		target = folder
	case len(sources) > 1 || len(sources) == 1 && hasGap(sources[0]):
		sources, target = sources[:len(sources)-1], sources[len(sources)-1]
	}
	_, info, _ := a.resolve(a.dir(), target)
	exact := line.has("-T --no-target-directory")
	targetIsFolder := strings.HasSuffix(target, "/") || info != nil && info.IsDir()
	intoFolder = !exact && (intoFolder || len(sources) > 1 || targetIsFolder)
	made := effect.Effect{Kind: effect.Write, How: effect.AsOperand, Command: e.Command, Tree: e.Tree}
	if len(sources) == 0 {
		a.touch(made, target)
	}
	for _, source := range sources {
		name := target
		switch {
		case intoFolder && line.has("--parents"):
			name += "/" + source
		case intoFolder:
			name += "/" + path.Base(source)
		}
		if use == linked && line.has("-s --symbolic") && !path.IsAbs(source) {
			source = path.Dir(name) + "/" + source
		}
		a.touch(e, source)
		if use == moved {
			a.touch(effect.Effect{Kind: effect.Write, How: effect.AsRemoval, Command: e.Command, Tree: true}, source)
		}
		a.touch(made, name)
		// An earlier command may have made a folder of that name, which then takes the file in.
		mayBecomeFolder := !intoFolder && !exact && info == nil
		if mayBecomeFolder && a.othersMayHaveWritten(e.Command) {
			a.touch(made, name+"/"+path.Base(source))
		}
		if link, _, ok := a.resolve(a.dir(), name); use == linked && ok {
			a.links = append(a.links, link.Given)
		}
	}
}

func (a *analyzer) othersMayHaveWritten(c *effect.Command) bool {
	a.charge(len(a.commands) / 16)
	return slices.ContainsFunc(a.commands, func(other *effect.Command) bool { return other != c && other.Role < effect.Harmless })
}
