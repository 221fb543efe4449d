package cmdline

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/pattern"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/tool/effect"
)

// touchCost is what looking at one file counts toward maxCost.
const touchCost = 256

// touch records an effect on the file that word names. e is complete but for its path.
func (a *analyzer) touch(e effect.Effect, word string) {
	if word == "" || a.isStream(word, e.Kind) {
		return
	}
	a.charge(touchCost)
	if a.steps > maxSteps {
		return
	}
	if len(a.dirs) > 1 && !filepath.IsAbs(word) {
		e.Relative = word
	}
	for _, dir := range a.dirs {
		e := e
		name, info, ok := a.resolve(dir, word)
		isDir := info != nil && info.IsDir()
		seemsToBeFile := ok && (info != nil || filepath.IsAbs(word))
		switch {
		case e.How == effect.AsMention && !seemsToBeFile:
			continue
		case !ok:
			e.Name = word
		case e.Kind == effect.Read && e.How == effect.AsOperand && isDir && !e.Tree:
			continue // cat and its like get nothing from a folder
		default:
			// A name that is not there yet may be a folder by the time the command runs.
			e.Path, e.Tree = name, e.Tree && (isDir || info == nil)
		}
		a.wrote = a.wrote || e.Kind == effect.Write
		a.mayHaveWritten = a.mayHaveWritten || a.wrote
		a.effects = append(a.effects, e)
		if filepath.IsAbs(word) {
			break
		}
	}
}

// InTemp reports whether an effect is on a file that the script names by way of $TMPDIR or mktemp.
func InTemp(e *effect.Effect) bool {
	isOnFile := e.Kind == effect.Read || e.Kind == effect.Write
	if !isOnFile || e.Walk != nil && e.Walk.FollowLinks {
		return false
	}
	if e.Path.Real != "" {
		return fspath.Within(freshTemp, e.Path.Given)
	}
	below, ok := strings.CutPrefix(e.Name, tempDir+"/")
	return ok && !hasGap(strings.ReplaceAll(below, digits, "")) && !climbs(below)
}

// isStream reports whether word names a device that stands for no file.
func (a *analyzer) isStream(word string, kind effect.Kind) bool {
	if !strings.HasPrefix(word, "/dev/") {
		return false
	}
	if listed("/dev/null /dev/zero /dev/random /dev/urandom", word) {
		return true
	}
	descriptor, numbered := strings.CutPrefix(word, "/dev/fd/")
	numbered = numbered && !notNumeric(descriptor)
	if kind == effect.Read {
		return numbered || listed("/dev/stdin /dev/stdout /dev/stderr", word)
	}
	isOutput := numbered && strings.Trim(descriptor, "0") != "" || listed("/dev/stdout /dev/stderr", word)
	return isOutput && !a.streamsRebound
}

// resolve finds the file that word names from dir, and says what is there now.
func (a *analyzer) resolve(dir, word string) (name fspath.Path, info fs.FileInfo, ok bool) {
	absolute := filepath.IsAbs(word)
	if hasGap(word) || !absolute && hasGap(dir) {
		return name, nil, false
	}
	given := filepath.Clean(word)
	if !absolute {
		given = filepath.Join(dir, word)
	}
	isUnderNewLink := slices.ContainsFunc(a.links, func(link string) bool { return fspath.Within(link, given) })
	mayClimbOutOfNewLink := len(a.links) > 0 && climbs(word)
	if isUnderNewLink || mayClimbOutOfNewLink || differsByProcess(given) {
		return name, nil, false
	}
	if !absolute && !climbs(word) && a.boundary.Shows(a.realDir(dir)) {
		name.Real, info, ok = plainlyUnder(a.realDir(dir), word)
		if ok {
			name.Given = given
			return name, info, true
		}
	}
	if !absolute {
		word = dir + string(filepath.Separator) + word
	}
	name, err := a.boundary.Resolve("", "", word)
	if err == nil && a.boundary.Shows(name.Real) {
		info, _ = os.Stat(name.Real)
	}
	return name, info, err == nil
}

// climbs reports whether a path has a ".." in it.
func climbs(word string) bool { return strings.Contains("/"+word+"/", "/../") }

// differsByProcess reports whether a path leads somewhere else for the command than for us.
func differsByProcess(name string) bool {
	if rest, ok := strings.CutPrefix(name, "/proc/"); ok {
		return slices.ContainsFunc(strings.Split(rest, "/"), func(part string) bool { return listed("cwd root fd", part) })
	}
	return strings.HasPrefix(name, "/dev/fd/") || strings.HasPrefix(name, "/dev/std")
}

// plainlyUnder resolves a relative name with no link in it, sparing the system calls for dir.
func plainlyUnder(dir, name string) (resolved string, info fs.FileInfo, ok bool) {
	resolved = dir
	for part := range strings.SplitSeq(name, "/") {
		resolved = filepath.Join(resolved, part)
		info, _ = os.Lstat(resolved)
		if info == nil {
			return filepath.Join(dir, name), nil, true
		}
		if info.Mode()&fs.ModeSymlink != 0 {
			return "", nil, false
		}
	}
	return resolved, info, true
}

func (a *analyzer) realDir(dir string) string {
	if resolved, ok := a.realDirs[dir]; ok {
		return resolved
	}
	resolved, _ := a.boundary.Resolve("", "", dir) // a folder that cannot be resolved cannot be entered
	a.rememberDir(dir, resolved.Real)
	return resolved.Real
}

func (a *analyzer) rememberDir(dir, resolved string) {
	if a.realDirs == nil {
		a.realDirs = map[string]string{}
	}
	a.realDirs[dir] = resolved
}

// mention records the files that an unknown program's arguments seem to name.
func (a *analyzer) mention(c *effect.Command, args []string) {
	for _, word := range args {
		if _, value, ok := strings.Cut(word, "="); ok {
			word = value
		}
		word = strings.TrimPrefix(strings.TrimPrefix(word, "@"), "file://")
		if source, _, ok := strings.Cut(word, ":/"); ok && strings.ContainsAny(source, "./") {
			word = source // a container's volume
		}
		if !strings.HasPrefix(word, "-") && !strings.Contains(word, "\n") {
			a.touch(effect.Effect{Kind: effect.Read, How: effect.AsMention, Command: c}, word)
		}
	}
}

// isPattern reports whether a word holds an unescaped wildcard.
func isPattern(word []byte) bool {
	return strings.ContainsAny(string(word), "*?[") && pattern.HasMeta(string(word), 0)
}

// glob expands a pattern as bash would now. One that matches nothing stays as the literal.
func (a *analyzer) glob(glob, literal string) []string {
	dir := a.dir()
	matches := []string{""}
	if strings.HasPrefix(glob, "/") {
		dir = ""
	}
	if a.expansionUnknown || hasGap(dir) || hasGap(glob) || a.steps > maxSteps {
		return []string{literal[:strings.IndexAny(literal, "*?[")] + effect.Gaps + literal[strings.LastIndexAny(literal, "*?[]")+1:]}
	}
	segments := strings.Split(glob, "/")
	for i, segment := range segments {
		var next []string
		for _, parent := range matches {
			if i > 0 {
				parent += "/"
			}
			for _, name := range a.matchNames(dir+"/"+parent, segment, i < len(segments)-1) {
				next = append(next, parent+name)
			}
			a.steps++
			if len(next) > maxFields || a.steps > maxSteps {
				return []string{effect.Gaps}
			}
		}
		matches = next
	}
	a.charge(touchCost / 4 * len(matches))
	matches = slices.DeleteFunc(matches, func(name string) bool {
		_, err := os.Lstat(dir + "/" + name)
		return err != nil || !a.boundary.Reaches(filepath.Dir(dir+"/"+name))
	})
	if len(matches) > 0 {
		return matches
	}
	if a.mayHaveWritten && !strings.Contains(literal, "/") {
		a.unmatchedGlobs = append(a.unmatchedGlobs, literal)
	}
	return []string{literal}
}

// matchNames returns the entries of dir that one segment of a pattern matches.
func (a *analyzer) matchNames(dir, segment string, inner bool) (names []string) {
	if !pattern.HasMeta(segment, 0) {
		return []string{unescape(segment)}
	}
	matches := func(name string) bool {
		ok, _ := path.Match(segment, name)
		return ok
	}
	if strings.Contains(segment, "[") {
		// A class that cannot be translated is taken to match anything.
		source, _ := pattern.Regexp(segment, pattern.EntireString)
		class, err := regexp.Compile(source)
		matches = func(name string) bool { return err != nil || class.MatchString(name) }
	}
	dotted := strings.HasPrefix(unescape(segment), ".")
	if dotted && inner && matches("..") {
		names = append(names, "..") // as before bash 5.2
	}
	if !a.boundary.Reaches(dir) {
		return names
	}
	entries, _ := os.ReadDir(dir)
	a.charge(32 * len(entries))
	for _, entry := range entries {
		if name := entry.Name(); (dotted || name[0] != '.') && matches(name) {
			names = append(names, name)
		}
	}
	return names
}

func unescape(text string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	return strings.NewReplacer(`\\`, `\`, `\`, "").Replace(text)
}
