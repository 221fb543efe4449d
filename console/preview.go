package console

import (
	"slices"
	"strings"

	"github.com/toolgate/toolgate/gateway/approval"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/undo"
)

// previewLine is a line of a command or diff, and the class that colours it.
type previewLine struct{ Class, Text string }

func colour(text string) (lines []previewLine) {
	inDiff := false
	for text := range strings.SplitSeq(termtext.Safe(strings.TrimRight(text, "\n")), "\n") {
		line := previewLine{Text: text}
		switch {
		case strings.HasPrefix(text, "@@ "):
			line.Class, inDiff = "hunk", true
		case inDiff && strings.HasPrefix(text, "+"):
			line.Class = "added"
		case inDiff && strings.HasPrefix(text, "-"):
			line.Class = "removed"
		}
		lines = append(lines, line)
	}
	return lines
}

// previewLines is an approval's preview, with a diff's file named from the workspace.
func (c *console) previewLines(a *approval.Approval) []previewLine {
	preview := a.Preview
	if c.RuleFamily(a.Tool) == tool.EditRules {
		for _, header := range []string{"--- ", "\n+++ "} {
			before, after, found := strings.Cut(preview, header+a.Workspace+"/")
			if found && !strings.Contains(before, "\n") {
				preview = before + header + after
			}
		}
	}
	return colour(preview)
}

// excerpt is the start of a text, and the number of lines that it does not show in full.
type excerpt struct {
	Lines []previewLine
	More  int
}

func startOf(lines []previewLine, maxLines int) excerpt {
	const bytesPerLine = 120
	room := maxLines * bytesPerLine
	for i, line := range lines {
		if i == maxLines {
			return excerpt{lines[:i], len(lines) - i}
		}
		if start, isCut := termtext.Clip(line.Text, room); isCut {
			return excerpt{append(lines[:i:i], previewLine{line.Class, start + "…"}), len(lines) - i}
		}
		room -= len(line.Text)
	}
	return excerpt{Lines: lines}
}

// diffView is what changes did, as far as a page has room for it.
type diffView struct {
	Files []fileDiff
	// MoreFiles are left out. Built and Git count build output and git's own files, which are never shown.
	MoreFiles, Built, Git int
	Added, Removed        int
}

type fileDiff struct {
	Path string
	excerpt
	Added, Removed int
}

// IsCut reports whether anything is left out for want of room.
func (d diffView) IsCut() bool {
	return d.MoreFiles > 0 || slices.ContainsFunc(d.Files, func(f fileDiff) bool { return f.More > 0 })
}

func viewOf(diffs []undo.FileDiff, maxFiles, maxLines int) (view diffView) {
	for _, diff := range diffs {
		switch {
		case diff.Built:
			view.Built++
		case diff.Git:
			view.Git++
		default:
			file := fileDiffOf(diff, maxLines)
			view.Added, view.Removed = view.Added+file.Added, view.Removed+file.Removed
			view.Files = append(view.Files, file)
		}
	}
	if len(view.Files) > maxFiles {
		view.Files, view.MoreFiles = view.Files[:maxFiles], len(view.Files)-maxFiles
	}
	return view
}

func fileDiffOf(diff undo.FileDiff, maxLines int) fileDiff {
	lines := colour(diff.Text)
	const headerLines = 2 // they only repeat the file's name
	if len(lines) > headerLines && lines[headerLines].Class == "hunk" {
		lines = lines[headerLines:]
	}
	file := fileDiff{Path: diff.Path, excerpt: startOf(lines, maxLines)}
	for _, line := range lines {
		switch line.Class {
		case "added":
			file.Added++
		case "removed":
			file.Removed++
		}
	}
	return file
}
