package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/app"
	"github.com/toolgate/toolgate/clients"
	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/gateway/server"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/native"
	"github.com/toolgate/toolgate/native/link"
)

// blocks is the exit status at which every client refuses a call.
const blocks = exitStatus(2)

func hookCommand(o *options) *cobra.Command {
	var wait time.Duration
	var session, sender string
	cmd := &cobra.Command{
		Use:   "hook CLIENT",
		Short: "Judge a call of a client's own tool, as that client's hook",
		Long: "Read a hook's message on stdin, take the call through the rules, and print the client's reply. `toolgate init` installs it.\n" +
			"CLIENT is one of " + strings.Join(native.Clients(), ", ") + ". Any failure exits with 2, which refuses the call.",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if session != "" {
				return o.serveHooks(cmd.Context(), sender, session)
			}
			return o.hook(args[0], time.Now().Add(wait))
		},
	}
	flags := cmd.Flags()
	flags.DurationVar(&wait, "wait", 20*time.Second, "how long a question of toolgate's may wait; keep it under the hook's timeout")
	flags.StringVar(&session, "session", "", "hold the conversation in this folder")
	flags.StringVar(&sender, "sender", "", "the client that the conversation is with")
	_ = cmp.Or(flags.MarkHidden("session"), flags.MarkHidden("sender"))
	return o.addSettingsFlags(cmd)
}

func (o *options) hook(client string, deadline time.Time) error {
	data, err := io.ReadAll(io.LimitReader(os.Stdin, server.MaxMessageBytes))
	if err != nil {
		return err
	}
	m, err := native.Parse(client, bytes.TrimSpace(data))
	if err != nil || m == nil {
		return err
	}
	reply, err := o.askSession(client, m, deadline)
	if err != nil {
		reply = native.Refusal(err) // some clients show only what is printed here
	}
	_, writeErr := os.Stdout.Write(native.Encode(m, reply))
	return cmp.Or(err, writeErr)
}

func (o *options) askSession(client string, m *native.Message, deadline time.Time) (native.Reply, error) {
	if m.IsJudgedElsewhere() && !m.GuessesServer() {
		return native.Reply{}, nil
	}
	o.dir = cmp.Or(o.dir, m.Workspace, os.Getenv("CLAUDE_PROJECT_DIR"))
	if o.dir == "" && !app.IsNoProject(m.Dir, config.FindPlaces("", "").Home) {
		o.dir = m.Dir
	}
	places, err := o.places()
	if err == nil && places.StateDir == "" {
		err = config.ErrNoStateDir
	}
	if err != nil {
		return native.Reply{}, err
	}
	// Each client that has an adapter is one that init knows.
	named, _ := clients.Named(client)
	sender, _ := clients.Named(m.Client)
	if m.GuessesServer() {
		m.FindServer(sender.Servers(places))
	}
	if m.IsJudgedElsewhere() || named.LeavesTo(sender, places) {
		return native.Reply{}, nil
	}
	self, err := os.Executable()
	if err != nil {
		return native.Reply{}, err
	}
	folder := link.Folder(places.StateDir, version(), cmp.Or(m.Session, m.Client+places.Workspace))
	args := slices.Concat(os.Args[1:], []string{"--session", folder, "--sender", m.Client, "-C", places.Workspace})
	if !m.After && !m.IsTrial() {
		sender.NoteFired(places)
	}
	return link.Ask(folder, exec.Command(self, args...), m, deadline)
}

// serveHooks holds one conversation. It closes its output once it is ready, or says there why it cannot be.
func (o *options) serveHooks(ctx context.Context, client, folder string) error {
	fail := func(err error) error {
		fmt.Println(termtext.Safe(err.Error()))
		return err
	}
	listener, err := link.Listen(folder)
	if err != nil {
		return fail(err)
	}
	a, err := o.open(app.Guarding)
	if err != nil {
		return fail(err)
	}
	defer a.Close()
	session, err := a.NativeSession(client, folder)
	if err != nil {
		return fail(err)
	}
	defer session.Close()
	ctx, stop := untilSignalled(ctx)
	defer stop()
	os.Stdout.Close()
	listener.Serve(ctx, session)
	return nil
}
