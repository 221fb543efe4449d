package app

import (
	"path/filepath"

	"github.com/toolgate/toolgate/clients"
	"github.com/toolgate/toolgate/internal/atomicfile"
	"github.com/toolgate/toolgate/native"
	"github.com/toolgate/toolgate/tool"
)

// NativeSession starts a conversation with a client that has tools of its own. folder is the session's, in the state folder.
func (a *App) NativeSession(client, folder string) (*native.Session, error) {
	script := native.Script(a.Places().StateDir)
	if err := atomicfile.Write(script, []byte(native.RunScript), 0o700); err != nil {
		return nil, err
	}
	return native.NewSession(native.Options{
		Call: a.Gateway.CallTool, Builtins: a.tools.all, Account: a.Owner.Account(), Undo: a.undo, Dir: folder, Script: script,
		PlansDir: filepath.Join(a.Places().ClaudeDir, "plans"), MemoryDir: clients.ClaudeMemory(a.Places()),
		Broken: func() error {
			a.Owner.Rules() // which reloads them if that is due
			return a.settings.reloader.Broken()
		},
		Denied: func(call *tool.Call) ([]string, bool) {
			if a.Owner.Rules().Policy.AsksAboutReads() {
				return nil, false
			}
			return a.tools.shell.Launcher(call.Conversation).Denied(call.Guard.Profile())
		},
	}, client), nil
}
