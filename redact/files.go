package redact

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/toolgate/toolgate/internal/fspath"
)

// This file finds the files that hold secrets, without a walk of the whole workspace.

const (
	maxFileBytes = 64 << 10
	maxFiles     = 512
	// A search goes through this many folders, nearest first, and stands for searchLife.
	maxFolders = 100
	searchLife = 30 * time.Second
)

// isSettingsFile knows .env and its like, but not their templates.
func isSettingsFile(path string) bool {
	name := strings.ToLower(filepath.Base(path))
	isTemplate := slices.Contains([]string{".example", ".sample", ".template", ".dist", ".defaults", ".ts", ".js", ".md", ".go", ".py"}, filepath.Ext(name))
	isEnv := strings.HasPrefix(name, ".env.") || strings.HasSuffix(name, ".env") || name == ".envrc" || name == ".dev.vars"
	return isEnv && !isTemplate
}

// mayHoldSecrets goes by a file's name.
func mayHoldSecrets(path string) bool {
	name := filepath.Base(path)
	isKey := slices.Contains([]string{".pem", ".key"}, filepath.Ext(name)) || strings.HasPrefix(name, "id_") && filepath.Ext(name) == ""
	return isSettingsFile(path) || isKey || slices.Contains([]string{".npmrc", ".pypirc"}, name)
}

// Notice learns a file's secrets if its name says that it has some.
func (s *Secrets) Notice(path string) {
	if mayHoldSecrets(path) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.learn(path)
	}
}

// LearnDenied learns the secrets of files that a rule denies, and of the first files in such folders.
func (s *Secrets) LearnDenied(paths []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, path := range paths[:min(len(paths), maxFiles)] {
		_, wasKnown := s.files[path]
		s.learn(path)
		if !wasKnown && s.files[path].Mode.IsDir() {
			s.search(path, maxFolders, func(string) bool { return true })
		}
	}
}

// Refresh reads again the files that have changed, and looks for new ones near the top of a working directory.
func (s *Secrets) Refresh(dir string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for path := range s.files {
		if mayHoldSecrets(path) {
			s.learn(path)
		}
	}
	top, _ := fspath.Lstat(dir)
	wanted := func(path string) bool { return mayHoldSecrets(path) && !isFixture(path[len(dir):]) }
	switch last := s.searched[dir]; {
	case time.Since(last.at) > searchLife:
		s.searched[dir] = search{time.Now(), top.Modified}
		s.search(dir, maxFolders, wanted)
	case last.modified != top.Modified:
		s.searched[dir] = search{last.at, top.Modified}
		s.search(dir, 1, wanted)
	}
}

// search learns the wanted files in the nearest folders. It follows no link to a folder.
func (s *Secrets) search(top string, folders int, wanted func(path string) bool) {
	dirs := []string{top}
	for i := 0; i < len(dirs); i++ {
		entries, _ := os.ReadDir(dirs[i])
		for _, entry := range entries {
			name := entry.Name()
			path := dirs[i] + string(filepath.Separator) + name
			isOthers := name[0] == '.' || name == "node_modules" || name == "vendor"
			if entry.IsDir() && !isOthers && len(dirs) < folders {
				dirs = append(dirs, path)
			} else if !entry.IsDir() && wanted(path) {
				s.learn(path)
			}
		}
	}
}

// learn reads a file, unless it is as it was. s.mu must be held.
func (s *Secrets) learn(name string) {
	last, isKnown := s.files[name]
	now, _ := fspath.Lstat(name)
	isUnchanged := isKnown && now == last && now.Mode.Type() != os.ModeSymlink
	isPassedOver := !isKnown && (!now.Exists || len(s.files) >= maxFiles)
	if isUnchanged || isPassedOver {
		return
	}
	s.files[name] = now
	content, isWide := s.read(name)
	// What the project's template also has is no secret.
	template, _ := s.read(filepath.Join(filepath.Dir(name), ".env.example"))
	for _, v := range inFile(filepath.Base(name), content, isSettingsFile(name)) {
		if strings.Contains(template, v.text) {
			continue
		}
		s.add(v)
		if isWide {
			s.add(value{v.name, widen(v.label), widen(v.text)})
		}
	}
}

// read returns "" for anything but a small file of text. isWide says that it is UTF-16, as PowerShell saves it.
func (s *Secrets) read(name string) (text string, isWide bool) {
	path, err := s.boundary.Resolve("", "", name)
	if err != nil {
		return "", false
	}
	file, err := path.Open(os.O_RDONLY, 0)
	if err != nil {
		return "", false
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > maxFileBytes {
		return "", false
	}
	raw, _ := io.ReadAll(io.LimitReader(file, maxFileBytes))
	content, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if bytes.IndexByte(content, 0) >= 0 {
		return "", false
	}
	return string(content), bytes.IndexByte(raw, 0) >= 0
}

// widen spells ASCII text as cat prints it from a file in UTF-16.
func widen(text string) string { return strings.Join(strings.Split(text, ""), "\x00") }

// noticeNamed learns the files of settings that a text names, as a search's output does.
func (s *Secrets) noticeNamed(text []byte, dir string) {
	const most = 64
	seen := map[string]bool{}
	for from := 0; len(seen) < most; {
		at := bytes.Index(text[from:], []byte(".env"))
		if at < 0 {
			return
		}
		at += from
		from = at + len(".env")
		for from < len(text) && isTokenByte(text[from]) && text[from] != '-' {
			from++
		}
		name := string(text[bytes.LastIndexByte(text[max(0, at-1024):at], '\n')+1+max(0, at-1024) : from])
		// Such a path starts its line, and a separator follows it.
		if from == len(text) || !strings.ContainsRune(":-\n", rune(text[from])) || seen[name] || !isSettingsFile(name) {
			continue
		}
		seen[name] = true
		if !filepath.IsAbs(name) {
			name = filepath.Join(dir, name)
		}
		s.Notice(name)
	}
}
