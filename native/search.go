package native

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/ignore"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/internal/wildcard"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

// This file keeps denied files out of a client's search.

// excluding is how a search can be told to leave files out. Zero means that it cannot.
type excluding uint8

const (
	// oneGlob is a single pattern for ripgrep, which can exclude only if it does not include.
	oneGlob excluding = iota + 1
	// furtherGlobs are any number of those, apart by spaces.
	furtherGlobs
	// excludeList is a list of patterns under the key "exclude".
	excludeList
)

const (
	maxSearched   = 200_000
	maxExclusions = 200
)

// withNamedFolders adds a read of what a search's patterns name outside its folder.
func withNamedFolders(c *call, request *tool.Call, effects []effect.Effect) ([]effect.Effect, error) {
	for _, pattern := range c.texts(c.filter) {
		fixed := pattern
		if at := strings.IndexAny(pattern, "*?[{"); at >= 0 {
			fixed = filepath.Dir(pattern[:at] + "x")
		}
		if !filepath.IsAbs(fixed) && !strings.Contains(fixed, "..") && c.excludes != excludeList {
			continue
		}
		path, err := request.Path(fixed)
		if err != nil {
			return nil, err
		}
		effects = append(effects, effect.Reads(path))
	}
	return effects, nil
}

// narrowSearch returns the input with the denied files left out, or nil if the search would meet none.
func (s *Session) narrowSearch(c *call, request *tool.Call, effects []effect.Effect) ([]byte, error) {
	var met []string
	for _, read := range effects {
		skips := c.skipper(request, read.Path.Real)
		denied, err := s.deniedUnder(request, read.Path.Real, skips)
		if err != nil {
			return nil, err
		}
		met = append(met, slices.DeleteFunc(denied, skips)...)
	}
	met = slices.Compact(slices.Sorted(slices.Values(met)))
	if len(met) == 0 {
		return nil, nil
	}
	if input := c.excluding(met); input != nil {
		return input, nil
	}
	return nil, fmt.Errorf("the search would show %s, which a rule denies or asks about. Search a narrower folder or only some kinds of file, "+
		"or use toolgate's Grep, which leaves such files out", termtext.Line(strings.Join(met, ", "), 300))
}

// deniedUnder lists the files and folders under a real path that the call may not read. It need not look in a folder that the search skips.
func (s *Session) deniedUnder(request *tool.Call, top string, skips func(path string) bool) (denied []string, err error) {
	isInside := slices.ContainsFunc(request.Guard.Profile().Workdirs, func(dir string) bool { return fspath.Within(dir, top) })
	if all, known := s.options.Denied(request); known && isInside {
		return slices.DeleteFunc(all, func(path string) bool { return !fspath.Within(top, path) }), nil
	}
	seen := 0
	err = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		seen++
		switch {
		case seen > maxSearched:
			return errors.New("the folder is too large to tell whether it holds a denied file; search a narrower one, or use toolgate's Grep")
		case err == nil && entry.IsDir() && skips(path):
			return filepath.SkipDir
		case err != nil || !request.Guard.Hides(path, entry.IsDir()):
			return nil
		}
		denied = append(denied, path)
		if entry.IsDir() {
			return filepath.SkipDir
		}
		return nil
	})
	return denied, err
}

// skipper returns a test for the files that the search passes over by itself. A pattern that matches outweighs what git ignores.
func (c *call) skipper(request *tool.Call, top string) func(path string) bool {
	filters := strings.Fields(c.text(c.filter))
	ignored := ignore.NewBuildOutput(ignore.UserOf(request.Env.Get, nil))
	looksPastIgnores := slices.ContainsFunc([]string{"no_ignore", "includeIgnoredFiles", "file_filtering_options"}, func(key string) bool {
		value := rawjson.Get(c.Input, key)
		return value != nil && string(value) != "false"
	})
	return func(path string) bool {
		info, _ := fspath.Lstat(path)
		// A search of an ignored folder goes into it.
		isIgnored := ignored.IsIgnored(path, info.Mode) && !ignored.IsIgnored(top, fs.ModeDir) && !looksPastIgnores
		if len(filters) == 0 {
			return isIgnored
		}
		below := strings.TrimPrefix(path, request.Conversation.Root())
		return !info.Mode.IsDir() && !slices.ContainsFunc(filters, func(filter string) bool { return mayMatch(filter, below) })
	}
}

// mayMatch goes by the last part of a pattern alone, and errs towards true.
// Some clients ignore case, take in all of a folder that matches, or let a star stand for slashes too, as git does.
func mayMatch(filter, path string) bool {
	last := strings.ToLower(filter[strings.LastIndexByte(filter, '/')+1:])
	patterns, err := wildcard.Compile("*" + last)
	isUnclear := strings.HasPrefix(filter, "!") || strings.Count(last, "{") != strings.Count(last, "}") || strings.Contains(last, ",") && !strings.Contains(last, "{")
	hasMagic := strings.HasPrefix(filter, ":") || strings.Contains(last, "(") // git's, and extended globs
	if err != nil || isUnclear || hasMagic || last == "." || last == ".." {
		return true
	}
	joined := ""
	for name := range strings.SplitSeq(strings.ToLower(path), string(filepath.Separator)) {
		joined += " " + name
		if patterns.Matches("", joined) {
			return true
		}
	}
	return false
}

// excluding returns the input with paths left out of the search, or nil if it cannot say that.
func (c *call) excluding(paths []string) []byte {
	var patterns []string
	for _, path := range paths {
		// Clients differ in the folder that a pattern starts from, so it goes by the name alone.
		pattern := "**/" + strings.Map(anyIfSpecial, filepath.Base(path))
		if info, _ := fspath.Lstat(path); info.Mode.IsDir() {
			pattern += "/**"
		}
		patterns = append(patterns, pattern)
	}
	patterns = slices.Compact(slices.Sorted(slices.Values(patterns)))
	own, key := c.text(c.filter), c.key(c.filter)
	switch {
	case len(patterns) > maxExclusions:
	case c.excludes == furtherGlobs:
		return rawjson.Set(c.Input, key, rawjson.String(strings.TrimSpace(own+" !"+strings.Join(patterns, " !"))))
	case c.excludes == oneGlob && own == "":
		return rawjson.Set(c.Input, key, rawjson.String("!{"+strings.Join(patterns, ",")+"}"))
	case c.excludes == excludeList:
		return rawjson.Set(c.Input, "exclude", rawjson.Encode(append(c.texts("exclude"), patterns...)))
	}
	return nil
}

// anyIfSpecial turns a character that some client would split a pattern at, or read as a wildcard, into one that matches anything.
func anyIfSpecial(c rune) rune {
	if c > '~' || strings.ContainsRune(" \t\n,*?[]{}()!\\", c) {
		return '*'
	}
	return c
}
