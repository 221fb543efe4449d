package sandbox

import (
	"context"
	"io"
	"path/filepath"
	"time"

	"github.com/toolgate/toolgate/internal/proc"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/sandbox/relay"
	"github.com/toolgate/toolgate/tool"
)

// This file connects a launcher's commands to its relay.

// inspectTimeout bounds each look at a repository that is about to push.
const inspectTimeout = 30 * time.Second

// startRelay makes the relay, if there is none yet. env is the person's own.
func (l *Launcher) startRelay(profile *confine.Profile, env tool.Env) (err error) {
	if l.relay == nil {
		l.relay, err = relay.New(profile, env, filepath.Join(l.scratch.dir, "relay"))
	}
	return err
}

// openSession gives a command its use of the relay.
func (l *Launcher) openSession(init *initProcess, profile *confine.Profile, c Command) (*relay.Session, error) {
	if init.relayAddress == "" {
		listener, err := init.listen()
		if err != nil {
			return nil, err
		}
		l.relay.Serve(listener)
		init.relayAddress = listener.Addr().String()
	}
	return l.relay.Open(*c.Caller, relay.Sandbox{
		Address: init.relayAddress, IsClosed: profile.AllowHost != nil, Serves: init.serves,
		Git: func(ctx context.Context, dir, input string, args ...string) string {
			ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
			defer cancel()
			reader := profile.ForCommand(confine.Limits{Offline: true, ReadOnly: true}, nil)
			git := Command{Argv: append([]string{"git", "-C", dir, "--no-replace-objects"}, args...), Env: c.Env, Dir: c.Dir}
			output := proc.Buffer{Limit: maxGitOutput}
			_, drain, _ := run(ctx, func(c Command) (*Process, error) { return l.Start(reader, c) }, git, []byte(input), &output, io.Discard)
			drain()
			return string(output.Data)
		},
	}), nil
}
