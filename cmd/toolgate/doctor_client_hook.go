package main

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/toolgate/toolgate/clients"
	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/native"
)

// diagnoseClientHook tries the hook's command as the client would, and says whether the client itself runs it.
func (r *report) diagnoseClientHook(ctx context.Context, client *clients.Client, places config.Places, record *clients.Record) {
	const topic = "own tools"
	again := "run `toolgate init " + client.Name + "`"
	if record.Hook == "" {
		if client.KeepsTools(places) {
			r.add(levelWarn, topic, client.Title+" has tools of its own and no hook, so they are outside the rules", again+", with --keep-tools to keep them on")
		}
		return
	}
	if err := tryHook(ctx, client, places, record); err != nil {
		r.add(levelFail, topic, "the hook does not work: "+err.Error(), "correct that, or "+again)
		return
	}
	r.add(levelOK, topic, "the hook answers "+client.Title+"'s message, and refuses a write to toolgate's state", "")
	obstacles := client.Obstacles(places, record)
	for _, obstacle := range obstacles {
		r.add(levelWarn, topic, obstacle.Problem+", so its own tools are outside the rules", obstacle.Fix)
	}
	if at, ok := client.Fired(places); ok {
		r.add(levelOK, topic, client.Title+" has run the hook, last at "+at.Format(time.DateTime), "")
	} else if obstacles == nil {
		r.add(levelWarn, topic, client.Title+" has not run the hook since init", "restart it, have it read or change a file, and run this again")
	}
}

// tryHook sends the hook a call that no rule can allow.
func tryHook(ctx context.Context, client *clients.Client, places config.Places, record *clients.Record) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	argv := append(clients.HookShell(), record.Hook)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	var complaint bytes.Buffer
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = places.Workspace, &complaint, time.Second
	cmd.Stdin = bytes.NewReader(native.Trial(client.Name, places.Workspace, filepath.Join(places.StateDir, "trial")))
	reply, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("%w: %s", err, strings.TrimSpace(complaint.String()))
	}
	if !bytes.Contains(reply, []byte(`"`+native.Deny+`"`)) {
		return fmt.Errorf("it answered %q to a write to toolgate's state", reply)
	}
	return nil
}
