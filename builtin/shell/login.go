package shell

import (
	"fmt"
	"os"
	"slices"

	"github.com/toolgate/toolgate/builtin/shell/loginshell"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

// login is what a conversation's commands get from the person's shell.
type login struct {
	loginshell.Profile
	// caveat says why they get nothing, or is "".
	caveat string
}

func (s *Shell) loadLogin(account *tool.Account) login {
	if s.options.LoginShell == nil || account.Remote() {
		return login{}
	}
	profile, err := s.options.LoginShell.Load(os.Environ(), s.bashShell.argv[0])
	if err != nil {
		return login{caveat: fmt.Sprintf("Commands get nothing from the start-up files of the person's shell, such as ~/.bashrc: %v.", err)}
	}
	isWithheld := func(pair string) bool { return slices.Contains(s.options.Secrets, nameOf(pair)) }
	profile.Variables = slices.DeleteFunc(slices.Clone(profile.Variables), isWithheld)
	return login{Profile: profile}
}

// baseEnv is the command's environment before the environment files have their say.
func (c *command) baseEnv() tool.Env { return c.session.login().Under(c.call.Env) }

// learnLoginSecrets has results mask the secrets that only the person's shell exports.
func (c *command) learnLoginSecrets() {
	if c.call.Secrets != nil {
		c.session.loginLearnt.Do(func() { c.call.Secrets.LearnVariables(c.session.login().Variables) })
	}
}

// script is the command, after the person's functions if it calls one.
func (c *command) script() string {
	login := c.session.login()
	callsFunction := func(e effect.Effect) bool {
		return e.Kind == effect.Run && len(e.Command.Argv) > 0 && login.Offers(e.Command.Argv[0], c.env)
	}
	if c.interpreter.rules != tool.BashRules || !slices.ContainsFunc(c.effects, callsFunction) {
		return c.Command
	}
	return login.Definitions() + c.Command
}
