package native

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/ignore"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/sandbox/sharedtmp"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
	"github.com/toolgate/toolgate/undo"
)

// This file makes the tools that stand for all of a client's but its shell. Their work is to let the client do it.

const (
	// maxScanned is the largest file that is searched for secrets before an edit.
	maxScanned = 1 << 20
	// reportTime is how soon after an edit a client reports it.
	reportTime = 3 * time.Second
)

var (
	errRewritten   = errors.New("a hook rewrote the call, which toolgate can pass on only for a command")
	errPlaceholder = errors.New("nothing was changed: the edit holds the placeholder of a secret, which this tool would write as it stands. " +
		"Leave that line as it is, or use toolgate's Edit or Write, which keep a file's secrets")
)

// standIn has the rules and the effects of one of our tools.
func (s *Session) standIn(e *exchange, c *call, own *tool.Tool, subjects []string) *tool.Tool {
	given := c.ownInput(subjects)
	return &tool.Tool{Spec: own.Spec, Prepare: func(ctx context.Context, request *tool.Call) (*tool.Plan, error) {
		if !bytes.Equal(request.Input, given) {
			return nil, errRewritten
		}
		effects, err := effectsOf(ctx, c, own, request, subjects)
		s.markMemory(c, effects)
		return &tool.Plan{Effects: effects, Preview: func() string { return c.preview() }, Run: func(ctx context.Context) (*tool.Result, error) {
			switch {
			case c.changesFiles():
				return s.keepAndAwait(ctx, e, c, request, effects)
			case c.action == searches:
				input, err := s.narrowSearch(c, request, effects)
				if err != nil {
					return nil, err
				}
				s.letGo(e, input)
			default:
				s.letGo(e, nil)
			}
			return leftToClient(), nil
		}}, err
	}}
}

func leftToClient() *tool.Result { return tool.Text("The client's own tool does the work.") }

func effectsOf(ctx context.Context, c *call, own *tool.Tool, request *tool.Call, subjects []string) (effects []effect.Effect, err error) {
	for _, subject := range subjects {
		if c.action == fetches {
			fetch := *request
			fetch.Input = rawjson.Object{}.AddText("url", subject).Bytes()
			plan, err := own.Prepare(ctx, &fetch)
			if err != nil {
				return nil, err
			}
			effects = append(effects, plan.Effects...)
			continue
		}
		paths, err := c.paths(request, subject)
		if err != nil {
			return nil, err
		}
		for _, path := range paths {
			if c.changesFiles() {
				effects = append(effects, effect.Writes(path))
			}
			// Whether an edit matches tells what the file holds.
			if c.action != writes {
				effects = append(effects, effect.Reads(path))
			}
		}
	}
	if c.action == searches {
		return withNamedFolders(c, request, effects)
	}
	return effects, nil
}

// preview shows a patch as it is, and any other input field by field.
func (c *call) preview() string {
	if c.meaning != nil && c.action == patches {
		return cmp.Or(c.text(c.subject), rawjson.Text(c.Input))
	}
	lines := []string{c.Tool}
	for key, value := range rawjson.Members(c.Input) {
		lines = append(lines, fmt.Sprintf("%s: %s", key, cmp.Or(rawjson.Text(value), string(value))))
	}
	return strings.Join(lines, "\n")
}

// keepAndAwait keeps the files that the client is about to change, and notes what became of them once it has.
func (s *Session) keepAndAwait(ctx context.Context, e *exchange, c *call, request *tool.Call, effects []effect.Effect) (*tool.Result, error) {
	var paths []fspath.Path
	for _, write := range effects {
		if write.Kind == effect.Write {
			paths = append(paths, write.Path)
		}
	}
	if slices.ContainsFunc(paths, func(path fspath.Path) bool { return writesPlaceholder(c, request, path) }) {
		return nil, errPlaceholder
	}
	paths = s.overtake(e, paths)
	origin := undo.OriginOf(request)
	if len(paths) == 1 {
		_, err := os.Lstat(paths[0].Real)
		origin.Path, origin.Created = paths[0].Real, err != nil
	} else {
		origin.Command = e.message.Tool
	}
	origin.ByClient = true
	recording := s.options.Undo.Begin(origin, ignore.UserOf(request.Env.Get, nil))
	defer recording.Close()
	for _, path := range paths {
		if err := errors.Join(recording.WillSave(path.Real), keepLink(recording, path)); err != nil {
			return nil, fmt.Errorf("nothing was changed, as the copy for undo could not be saved: %w", err)
		}
		if sharedtmp.Holds(path.Real) {
			_ = request.Guard.Profile().TempClaims.Claim(path.Real) // without it, the next change asks
		}
	}
	s.letGo(e, nil)
	patience, mayBeDeclined := editTime, e.question != "" || c.client.asksAboutEdits
	if mayBeDeclined {
		patience = askTime
	}
	select {
	case <-e.reported:
		return leftToClient(), nil
	case <-e.overtaken:
	case <-ctx.Done():
	case <-time.After(patience):
	}
	// What has become of the files since a person said no is somebody else's work.
	if mayBeDeclined && !e.wasChanged.Load() && !slices.ContainsFunc(paths, hasJustChanged) {
		recording.Discard()
	}
	return nil, errors.New("the client did not say that it made the change")
}

// hasJustChanged reports whether the client's word of a change may still be on its way.
func hasJustChanged(path fspath.Path) bool {
	info, err := os.Stat(path.Real)
	if err != nil {
		info, err = os.Stat(filepath.Dir(path.Real))
	}
	return err == nil && time.Since(info.ModTime()) < reportTime
}

// keepLink keeps a path that is itself a symbolic link, which a patch may remove or rename.
func keepLink(recording *undo.Recording, path fspath.Path) error {
	if _, err := os.Readlink(path.Given); err != nil {
		return nil
	}
	dir, err := filepath.EvalSymlinks(filepath.Dir(path.Given))
	if err != nil {
		return err
	}
	link, err := fspath.Lookup(filepath.Join(dir, filepath.Base(path.Given)))
	if err != nil {
		return err
	}
	defer link.Close()
	return recording.WillRemove(link)
}

// writesPlaceholder reports whether an edit holds what the model was shown in place of a secret. The client would write that as it stands.
func writesPlaceholder(c *call, request *tool.Call, path fspath.Path) bool {
	var old []byte
	if info, err := os.Stat(path.Real); err == nil && info.Mode().IsRegular() && info.Size() <= maxScanned {
		old, _ = os.ReadFile(path.Real) // then only the secrets that are known already count
	}
	restored, err := request.Secrets.Restore(old, string(c.Input))
	return err != nil || restored != string(c.Input)
}

// overtake ends the records of earlier edits of the same files, which would take this one's change for their own.
// A client says nothing of an edit that its person declined, and some say nothing of one that failed.
// Or it has yet to make it, so the paths that are returned to be kept include those of the earlier edits.
func (s *Session) overtake(e *exchange, paths []fspath.Path) []fspath.Path {
	isOwn := func(path fspath.Path) bool {
		return slices.ContainsFunc(paths, func(own fspath.Path) bool { return own.Real == path.Real })
	}
	var earlier []*exchange
	s.mu.Lock()
	for _, other := range s.open {
		isAwaited := isClosed(other.replied) && !isClosed(other.left)
		if isAwaited && slices.ContainsFunc(other.files, isOwn) {
			paths = append(paths, slices.DeleteFunc(slices.Clone(other.files), isOwn)...)
			other.files = nil
			close(other.overtaken)
			earlier = append(earlier, other)
		}
	}
	e.files = paths
	s.mu.Unlock()
	for _, other := range earlier {
		<-other.left
	}
	return paths
}

// judgeOther is for a tool of an MCP server, which needs a rule as ours would, and for one that is not known.
// Only a rule on its name binds that, and otherwise the client handles it as it would.
func (s *Session) judgeOther(e *exchange, c *call, request tool.Call) *tool.Result {
	standIn := &tool.Tool{Spec: tool.Spec{Name: c.Tool}}
	var effects []effect.Effect
	if c.Server != "" {
		standIn.Name, standIn.Upstream = c.Server+"__"+c.ServerTool, &tool.Upstream{Server: c.Server, Name: c.ServerTool, Local: true}
		effects = []effect.Effect{{Kind: effect.Use}}
	}
	for _, own := range s.options.Builtins {
		isSame := func(name string) bool { return tool.NameKey(name) == tool.NameKey(c.Tool) }
		if c.Server == "" && (isSame(own.Name) || slices.ContainsFunc(own.Aliases, isSame)) {
			standIn.Name = own.Name
		}
	}
	request.Tool, request.Input = standIn.Name, c.Input
	if !rawjson.IsObject(c.Input) {
		request.Input = json.RawMessage("{}")
	}
	given := request.Input
	standIn.Prepare = func(_ context.Context, request *tool.Call) (*tool.Plan, error) {
		if !bytes.Equal(request.Input, given) {
			return nil, errRewritten
		}
		return &tool.Plan{Effects: effects, Preview: c.preview, Run: func(context.Context) (*tool.Result, error) {
			if effects == nil && e.question == "" {
				e.answer(Reply{Verdict: Pass})
			}
			s.letGo(e, nil)
			return leftToClient(), nil
		}}, nil
	}
	return s.options.Call(s.ctx, standIn, request)
}
