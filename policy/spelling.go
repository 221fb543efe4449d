package policy

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/toolgate/toolgate/tool/effect"
)

// This file covers the ways in which one file's name can be spelt: an accent
// as part of its letter or after it, and on some disks either letter case.

// foldPaths is set where file systems usually ignore letter case.
const foldPaths = runtime.GOOS == "darwin" || runtime.GOOS == "windows"

func foldPath(name string) string {
	if foldPaths {
		return strings.ToLower(filepath.ToSlash(name))
	}
	return name
}

func isASCII(text string) bool {
	var bits byte
	for ; len(text) >= 8; text = text[8:] {
		bits |= text[0] | text[1] | text[2] | text[3] | text[4] | text[5] | text[6] | text[7]
	}
	for i := range len(text) {
		bits |= text[i]
	}
	return bits < utf8.RuneSelf
}

// composed joins each accent to its letter.
func composed(text string) string {
	if isASCII(text) {
		return text
	}
	return norm.NFC.String(text)
}

// plainPath returns the spelling that all of a path's spellings share.
func plainPath(name string, anyCase bool) string {
	name = composed(foldPath(name))
	if anyCase {
		return strings.ToLower(name)
	}
	return name
}

// onDisk returns name with each part's accents spelt as on the disk.
func onDisk(name string) string {
	if isASCII(name) || filepath.Dir(name) == name {
		return name
	}
	dir, base := onDisk(filepath.Dir(name)), filepath.Base(name)
	for _, form := range []string{base, norm.NFC.String(base), norm.NFD.String(base)} {
		if _, err := os.Lstat(filepath.Join(dir, form)); err == nil {
			return filepath.Join(dir, form)
		}
	}
	return filepath.Join(dir, base)
}

// ignoresCase reports whether dir finds an entry by its name in another case, as
// a Windows drive or a Mac's folder does when it is mounted on Linux.
func ignoresCase(dir string) bool {
	if foldPaths || !isDir(dir) {
		return false
	}
	folder, err := os.Open(dir)
	if err != nil {
		return false
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(32) // a folder that cannot be listed tells nothing
	for _, name := range names {
		other := strings.ToUpper(name)
		if other == name {
			other = strings.ToLower(name)
		}
		if other != name && isASCII(name) {
			one, _ := os.Lstat(filepath.Join(dir, name))
			two, err := os.Lstat(filepath.Join(dir, other))
			return err == nil && os.SameFile(one, two)
		}
	}
	return false
}

// composedCommand returns c, or a copy with its accents composed if it has any.
func composedCommand(c *effect.Command) *effect.Command {
	hasAccent := func(text string) bool { return !isASCII(text) }
	inWords := slices.ContainsFunc(c.Argv, hasAccent) || slices.ContainsFunc(c.Env, hasAccent)
	inRedirects := slices.ContainsFunc(c.Redirects, func(r effect.Redirect) bool { return hasAccent(r.Target) })
	if !hasAccent(c.Text) && !inWords && !inRedirects {
		return c
	}
	plain := *c
	plain.Text = composed(c.Text)
	plain.Argv = slices.Clone(c.Argv)
	plain.Env = slices.Clone(c.Env)
	plain.Redirects = slices.Clone(c.Redirects)
	for _, words := range [][]string{plain.Argv, plain.Env} {
		for i, word := range words {
			words[i] = composed(word)
		}
	}
	for i, r := range plain.Redirects {
		plain.Redirects[i].Target = composed(r.Target)
	}
	return &plain
}
