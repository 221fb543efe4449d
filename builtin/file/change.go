package file

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/toolgate/toolgate/internal/atomicfile"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/ignore"
	"github.com/toolgate/toolgate/sandbox/sharedtmp"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
	"github.com/toolgate/toolgate/undo"
)

// original is a file as a change finds it.
type original struct {
	path   fspath.Path
	exists bool
	data   []byte
	hash   uint64
	format format
	text   []byte
}

// revision is what a tool makes of an original.
type revision struct {
	text []byte
	// supplied is set when the model gave all of the text.
	supplied bool
	result   *tool.Result
	// places, if known, are the parts of the original that changed.
	places []replacedSpan
}

func (r *revision) diffFrom(old *original) []hunk {
	if r.places != nil {
		return diffSpans(old.text, r.text, r.places)
	}
	return diff(old.text, r.text, contextLines)
}

// reviser works out a change, and touches nothing.
type reviser func(*original) (*revision, error)

// plan is how Write, Edit and NotebookEdit all change a file.
func (f *Files) plan(call *tool.Call, path fspath.Path, revise reviser, effects ...effect.Effect) *tool.Plan {
	var shown *previewed
	show := func() *previewed {
		if shown == nil {
			shown = preview(path, revise)
		}
		return shown
	}
	return &tool.Plan{
		Effects: effects,
		Preview: func() string { return show().text },
		Change:  func() string { return show().lines },
		Run: func(ctx context.Context) (*tool.Result, error) {
			var report func() string
			if f.options.Observe != nil {
				report = f.options.Observe(ctx, call, path)
			}
			result, err := f.apply(ctx, call, path, shown.bind(revise))
			if err == nil && report != nil {
				if text := report(); text != "" {
					result.Add(text)
				}
			}
			return result, err
		},
	}
}

func newOriginal(path fspath.Path, exists bool, data []byte) *original {
	format := formatOf(data)
	return &original{path: path, exists: exists, data: data, hash: xxhash.Sum64(data), format: format, text: format.decode(data)}
}

// previewed is a change as a person is shown it.
type previewed struct {
	text string
	// lines are those that it removes and adds. Where they stand is left out, since other edits move them.
	lines string
}

// preview takes no lock, so that a question to the person never waits for other changes.
func preview(path fspath.Path, revise reviser) *previewed {
	data, err := atomicfile.ReadWhole(path, atomicfile.MaxSize)
	missing := errors.Is(err, fs.ErrNotExist)
	if err != nil && !missing {
		return &previewed{text: fmt.Sprintf("This change would fail: %v", err)}
	}
	old := newOriginal(path, !missing, data)
	next, err := revise(old)
	if err != nil {
		return &previewed{text: fmt.Sprintf("This change would fail: %v", err)}
	}
	from := path.Given
	if !old.exists {
		from = "/dev/null"
	}
	hunks := next.diffFrom(old)
	return &previewed{text: fmt.Sprintf("--- %s\n+++ %s\n%s", from, path.Given, unified(hunks)), lines: changedLines(hunks)}
}

func changedLines(hunks []hunk) string {
	var changed strings.Builder
	for _, h := range hunks {
		for _, line := range h.Lines {
			if !strings.HasPrefix(line, " ") {
				changed.WriteString(line + "\n")
			}
		}
	}
	return changed.String()
}

// bind returns a reviser that fails unless it makes the change that was shown, if one was.
func (shown *previewed) bind(revise reviser) reviser {
	if shown == nil {
		return revise
	}
	return func(old *original) (*revision, error) {
		next, err := revise(old)
		if err == nil && changedLines(next.diffFrom(old)) != shown.lines {
			return nil, fmt.Errorf("%s changed after this edit was approved, so nothing was done; repeat the call to ask again", old.path.Given)
		}
		return next, err
	}
}

func (f *Files) apply(ctx context.Context, call *tool.Call, path fspath.Path, revise reviser) (*tool.Result, error) {
	if sharedtmp.Holds(path.Real) {
		if err := call.Guard.Profile().TempClaims.Claim(path.Real); err != nil {
			return nil, fmt.Errorf("nothing was changed, as the file could not be noted as this project's: %w", err)
		}
	}
	file, err := atomicfile.OpenContext(ctx, path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	old := newOriginal(path, file.Exists(), file.Data)
	next, err := revise(old)
	if err != nil {
		return nil, err
	}
	if !next.supplied && old.format.utf16 != nil && !bytes.Equal(old.format.encode(old.text), old.data) {
		return nil, fmt.Errorf("%s is not valid UTF-16, and saving it would alter other parts; convert it first with iconv", path.Given)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	data := old.format.encode(next.text)
	if old.exists && bytes.Equal(data, old.data) {
		unchanged := tool.Textf("%s already holds this; nothing was changed.", path.Given)
		unchanged.Response = next.result.Response
		return unchanged, nil
	}
	if err := f.replace(call, file, old, data); err != nil {
		return nil, err
	}
	f.memory.Of(call.Conversation).wrote(path, old.hash, xxhash.Sum64(data), next.supplied)
	return next.result, nil
}

// replace writes a file, once what it held is saved for undo.
func (f *Files) replace(call *tool.Call, file *atomicfile.File, old *original, data []byte) error {
	const newFileMode = 0o666
	store := f.options.Undo
	if store == nil {
		return file.Replace(data, newFileMode)
	}
	origin := undo.OriginOf(call)
	origin.Path, origin.Created = old.path.Real, !old.exists
	recording := store.Begin(origin, ignore.UserOf(call.Env.Get, call.Conversation.Account.Boundary))
	defer recording.Close()
	if err := recording.WillSave(old.path.Real); err != nil {
		return fmt.Errorf("nothing was changed, as the copy for undo could not be saved (--state-dir chooses where): %w", err)
	}
	return file.Replace(data, newFileMode)
}

// checkSeen refuses to discard content that the conversation has not been shown.
func (f *Files) checkSeen(call *tool.Call, old *original, needWhole bool) error {
	if call.Conversation.OneShot || len(old.text) == 0 {
		return nil
	}
	seen, wasRead := f.memory.Of(call.Conversation).view(old.path)
	seenEnough := seen.whole || !needWhole
	cannotBeReadWhole := len(old.data) > smallFile || isBinary(old.text)
	switch {
	case wasRead && seen.hash == old.hash && seenEnough:
		return nil
	case !wasRead && needWhole && cannotBeReadWhole:
		return fmt.Errorf("%s exists and is binary or too large to Read whole; use Edit, or remove it first", old.path.Given)
	case !wasRead:
		return fmt.Errorf("%s exists and has not been read in this conversation; Read it first", old.path.Given)
	case seen.hash != old.hash:
		return fmt.Errorf("%s has changed since it was read; Read it again, so that the newer change is not lost", old.path.Given)
	default:
		return fmt.Errorf("only part of %s has been read; Read the rest from offset %d, with allow_large if a line is cut, or use Edit", old.path.Given, seen.lines+1)
	}
}
