package main

import (
	"cmp"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra/doc"
)

var manualDir = flag.String("manual", "", "keep the man pages and completions in this folder, as a release does")

// TestManual writes the man pages and completions. As a test, it keeps the man page writer out of the binary.
func TestManual(t *testing.T) {
	dir := cmp.Or(*manualDir, t.TempDir())
	pages, scripts := filepath.Join(dir, "man"), filepath.Join(dir, "completions")
	root := rootCommand()
	root.DisableAutoGenTag = true
	if err := errors.Join(
		os.RemoveAll(pages), os.MkdirAll(pages, 0o755), os.MkdirAll(scripts, 0o755),
		doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "toolgate", Manual: "toolgate manual"}, pages),
		root.GenBashCompletionFileV2(filepath.Join(scripts, "toolgate.bash"), true),
		root.GenZshCompletionFile(filepath.Join(scripts, "toolgate.zsh")),
		root.GenFishCompletionFile(filepath.Join(scripts, "toolgate.fish"), true),
		root.GenPowerShellCompletionFileWithDesc(filepath.Join(scripts, "toolgate.ps1")),
	); err != nil {
		t.Fatal(err)
	}
	if page, err := os.ReadFile(filepath.Join(pages, "toolgate-init.1")); !strings.Contains(string(page), "--undo") {
		t.Errorf("init's page lacks its flags: %v\n%s", err, page)
	}
}
