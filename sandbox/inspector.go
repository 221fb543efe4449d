package sandbox

import (
	"context"
	"io"
	"path/filepath"

	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/sandbox/inspect"
	"github.com/toolgate/toolgate/tool"
)

// leadToInspector returns an environment in which lsof, ss and fuser see the conversation's other commands. l.mu is held.
func (l *Launcher) leadToInspector(profile *confine.Profile, env tool.Env) (_ tool.Env, err error) {
	// The shims are toolgate itself, which these two cannot read.
	canRunShims := profile.Isolation == nil && !profile.Limits.ReadsInside
	if !l.isForShell || !canRunShims || l.level().Kind == Seatbelt {
		return env, nil
	}
	l.lastProfile, l.lastEnv = profile.Base(), env
	if l.inspector == nil {
		l.inspector, err = inspect.Serve(filepath.Join(l.scratch.dir, "inspect"), l.scratch.temp(), l.inspect)
		if err != nil {
			return nil, err
		}
	}
	return l.inspector.Lead(env), nil
}

// inspect implements [inspect.Run].
func (l *Launcher) inspect(ctx context.Context, argv []string, dir string, stdout, stderr io.Writer) (int, error) {
	needsSocket := filepath.Base(argv[0]) == "fuser" // it makes one to learn what sockets look like
	l.mu.Lock()
	reader, env := l.lastProfile.ForCommand(confine.Limits{Offline: !needsSocket, ReadOnly: true}, nil), l.lastEnv
	l.mu.Unlock()
	return l.Run(ctx, reader, Command{Argv: argv, Env: env, Dir: dir, seesOthers: true}, stdout, stderr)
}
