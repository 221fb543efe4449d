package tool

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
)

// isSameName compares the names of two variables. Windows ignores their case, and spells PATH as Path.
func isSameName(a, b string) bool {
	return a == b || runtime.GOOS == "windows" && strings.EqualFold(a, b)
}

// With returns a copy of env in which each NAME=value pair replaces any variable of that name.
func (env Env) With(pairs ...string) Env {
	merged := make(Env, 0, len(env)+len(pairs))
next:
	for _, old := range env {
		prefix := old[:strings.IndexByte(old, '=')+1]
		for _, pair := range pairs {
			if len(pair) >= len(prefix) && isSameName(pair[:len(prefix)], prefix) {
				continue next
			}
		}
		merged = append(merged, old)
	}
	return append(merged, pairs...)
}

// WithGitSetting adds a setting that outweighs those of every config file.
func (env Env) WithGitSetting(name, value string) Env {
	count, _ := strconv.Atoi(env.Get("GIT_CONFIG_COUNT"))
	return env.With(
		fmt.Sprintf("GIT_CONFIG_COUNT=%d", count+1),
		fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", count, name),
		fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", count, value),
	)
}

// LookPath finds a program on PATH. It skips relative entries, which would let the current directory choose the program.
func (env Env) LookPath(name string) (string, error) {
	if strings.ContainsAny(name, `/\`) {
		return name, nil
	}
	for _, dir := range filepath.SplitList(env.Get("PATH")) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(dir) {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s: %w", name, exec.ErrNotFound)
}
