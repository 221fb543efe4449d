package file

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"

	"github.com/cespare/xxhash/v2"

	"github.com/toolgate/toolgate/internal/atomicfile"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
	"github.com/toolgate/toolgate/tool/media"
)

// smallFile is the largest text that Read takes in whole, to count its lines and remember its content.
const smallFile = 8 << 20

type readInput struct {
	FilePath   string `json:"file_path" desc:"Absolute, or relative to the current directory"`
	Offset     int    `json:"offset,omitempty" min:"0" desc:"First line, from 1"`
	Limit      int    `json:"limit,omitempty" min:"1" desc:"Number of lines"`
	Pages      string `json:"pages,omitempty" desc:"PDF pages, such as 3 or 1-5"`
	AllowLarge bool   `json:"allow_large,omitempty" desc:"Return up to 8 MB"`
}

type readResponse[File any] struct {
	Type string `json:"type"`
	File File   `json:"file"`
}

func respond[File any](result *tool.Result, kind string, build func() File) *tool.Result {
	result.Response = tool.Respond(func() readResponse[File] { return readResponse[File]{kind, build()} })
	return result
}

type textFile struct {
	FilePath   string `json:"filePath"`
	Content    string `json:"content"`
	NumLines   int    `json:"numLines"`
	StartLine  int    `json:"startLine"`
	TotalLines int    `json:"totalLines,omitempty"`
	Truncated  bool   `json:"truncatedByTokenCap,omitempty"`
}

// reading is one call of Read on an open file.
type reading struct {
	path   fspath.Path
	file   *os.File
	info   fs.FileInfo
	window window
	memory *memory
}

func (f *Files) readTool() *tool.Tool {
	return tool.New(tool.Spec{
		Name: "Read", Aliases: []string{"FileRead"}, Rules: tool.ReadRules,
		Description: "Read a file. Text comes as lines led by their number and a tab, up to 64 KB a call; use offset and limit for part of a large file. " +
			"Also shows images (PNG, JPEG, GIF, WebP), PDFs (the first 10 pages, or up to 20 named in pages) and Jupyter notebooks with their outputs. " +
			"Use Glob to list a directory.",
		Family: family, ReadOnly: true, Idempotent: true, NeedsWorkspace: true, PagesItself: true,
	}, func(_ context.Context, call *tool.Call, in readInput) (*tool.Plan, error) {
		path, err := call.PathToRead(call.Dir(), in.FilePath)
		if err != nil {
			return nil, err
		}
		return &tool.Plan{
			Effects: []effect.Effect{effect.Reads(path)},
			Run:     func(ctx context.Context) (*tool.Result, error) { return f.readOrLookalike(ctx, call, path, in) },
		}, nil
	})
}

func (f *Files) readOrLookalike(ctx context.Context, call *tool.Call, path fspath.Path, in readInput) (*tool.Result, error) {
	result, err := f.read(ctx, call, path, in)
	if !errors.Is(err, fs.ErrNotExist) {
		return result, err
	}
	other, ok := lookalike(call, path)
	if !ok {
		return nil, notFound(call, path)
	}
	result, err = f.read(ctx, call, other, in)
	if err == nil {
		result.Add(fmt.Sprintf("[The file's name has another kind of space: %+q.]", other.Given))
	}
	return result, err
}

func (f *Files) read(ctx context.Context, call *tool.Call, path fspath.Path, in readInput) (*tool.Result, error) {
	file, info, err := atomicfile.OpenRegular(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	r := &reading{path, file, info, window{max(1, in.Offset), in.Limit, pageBytes}, f.memory.Of(call.Conversation)}
	if in.AllowLarge {
		r.window.maxBytes = largePageBytes
	}
	if info.Size() > smallFile {
		head := make([]byte, sniffSize)
		if _, err := file.ReadAt(head, 0); err != nil {
			return nil, err
		}
		if media.Sniff(head) == media.Other && !isNotebook(path) {
			return r.largeText(ctx, head)
		}
	}
	data, err := atomicfile.ReadAll(file, info, media.MaxInput)
	if err != nil {
		return nil, err
	}
	switch kind := media.Sniff(data); {
	case kind == media.Image:
		return r.image(data)
	case kind == media.PDF:
		return r.pdf(ctx, f.pdf, data, in.Pages)
	case isNotebook(path):
		return r.notebook(ctx, data)
	}
	return r.text(ctx, data)
}

func (r *reading) text(ctx context.Context, data []byte) (*tool.Result, error) {
	text := formatOf(data).decode(data)
	if isBinary(text) {
		return nil, r.binaryError()
	}
	shown, err := r.pageOf(ctx, text, data)
	if err != nil {
		return nil, err
	}
	return r.textResult(shown), nil
}

// pageOf cuts the window from text, which stands for the file's data, and remembers what was shown.
func (r *reading) pageOf(ctx context.Context, text, data []byte) (*page, error) {
	shown, err := readPage(ctx, bytes.NewReader(text), 0, r.window)
	if err != nil {
		return nil, err
	}
	shown.total = countLines(text)
	r.memory.saw(r.path, xxhash.Sum64(data), shown)
	return shown, nil
}

func (r *reading) largeText(ctx context.Context, head []byte) (*tool.Result, error) {
	format := formatOf(head)
	if isBinary(format.decode(head)) {
		return nil, r.binaryError()
	}
	from := func(offset int64) io.Reader {
		return io.NewSectionReader(r.file, max(offset, int64(len(format.bom))), math.MaxInt64/2)
	}
	var text io.Reader
	var skipped int
	if format.utf16 != nil {
		text = format.utf16.NewDecoder().Reader(from(0))
	} else {
		offset, newlines, err := r.memory.seekLine(ctx, r.file, r.info, r.window.first)
		if err != nil {
			return nil, err
		}
		text, skipped = from(offset), newlines
	}
	shown, err := readPage(ctx, text, skipped, r.window)
	if err != nil {
		return nil, err
	}
	return r.textResult(shown), nil
}

func (r *reading) textResult(shown *page) *tool.Result {
	return respond(tool.Text(shown.String()), "text", func() textFile {
		return textFile{r.path.Given, shown.content(), shown.count, shown.first, shown.total, shown.capped}
	})
}

func (r *reading) binaryError() error {
	return fmt.Errorf("%s is a binary file (%d bytes), and not an image or PDF; use a shell command that knows its format", r.path.Given, r.info.Size())
}
