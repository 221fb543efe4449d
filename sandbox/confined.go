package sandbox

import (
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/sandbox/network"
	"github.com/toolgate/toolgate/sandbox/relay"
	"github.com/toolgate/toolgate/sandbox/sharedtmp"
	"github.com/toolgate/toolgate/sandbox/supervisor"
	"github.com/toolgate/toolgate/tool"
)

// This file takes one command into the sandbox. l.mu is held.

// startConfined starts a command. personsEnv is its environment before any variable was withheld.
func (l *Launcher) startConfined(profile *confine.Profile, c Command, personsEnv tool.Env) (*Process, error) {
	init, err := l.initFor(profile, c.Env)
	if err != nil {
		return nil, err
	}
	var session *relay.Session
	if c.Caller != nil && !profile.Limits.Offline {
		if err := l.startRelay(profile, personsEnv); err != nil {
			return nil, fmt.Errorf("starting the relay for git: %w", err)
		}
		session, err = l.openSession(init, profile, c)
		if err != nil {
			return nil, err
		}
		c.Env, c.ended = session.Lead(c.Env), session.End
	}
	c.Env, err = l.leadToInspector(profile, c.Env)
	if err != nil {
		return nil, err
	}
	places, env, err := l.prepare(init, profile, c.Env, c.Supervisor != nil)
	if err != nil {
		return nil, err
	}
	c.Env, places.SeesOthers = env, c.seesOthers
	if c.seesOthers {
		c.Env = nil // a variable could have it load a command's code
	}
	if l.inspector != nil {
		places.Pipes = []string{l.inspector.Requests()}
	}
	p, err := init.start(places, c)
	if err != nil {
		return nil, err
	}
	if c.ended != nil && c.Supervisor == nil {
		go func() {
			<-p.done
			c.ended()
		}()
	}
	p.Denied = slices.DeleteFunc(slices.AppendSeq(paths(places.Places, hidden), maps.Keys(l.git.committed)), func(path string) bool { return !places.Records(path) })
	survey := l.survey
	p.notes = func(output string) (notes []string) {
		if session != nil {
			notes = session.TakeNotes()
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		advice := advisor{
			layout: places, home: resolve("/", env.Get("HOME")), isolated: profile.Isolation != nil,
			output: output, failed: p.code != 0, mentioned: l.mentioned,
		}
		return slices.Concat(notes, init.takeNotes(), l.advise(advice, c.Supervisor), l.surveyNotes(survey, places, c.Supervisor != nil))
	}
	return p, nil
}

// advise says what the sandbox has refused. s may be nil.
func (l *Launcher) advise(advice advisor, s *supervisor.Supervisor) []string {
	met := supervisor.Met{Git: true} // with no supervisor, assume that git ran
	if s != nil {
		met = s.Met()
	}
	notes := advice.on(met)
	if l.proxy != nil {
		notes = append(notes, advice.onHosts(l.proxy.TakeRefused())...)
	}
	return notes
}

// surveyNotes names the protected files that have appeared, if the command's survey is still the current one.
func (l *Launcher) surveyNotes(survey *survey, places *layout, watched bool) []string {
	if l.closed || survey != l.survey {
		return nil
	}
	survey.refresh(true)
	return survey.takeNotes(places.absent, watched)
}

// prepare brings everything up to date for one command.
func (l *Launcher) prepare(init *initProcess, profile *confine.Profile, env tool.Env, watched bool) (_ *layout, _ tool.Env, err error) {
	l.updateSurvey(profile)
	if err := l.survey.checkSize(); err != nil {
		return nil, nil, err
	}
	wanted := l.survey.places()
	own, root := place{Path: l.scratch.dir, Use: readOnly}, revealed
	var links map[string]string
	if profile.Isolation != nil {
		var system []place
		system, links = isolatedView(profile)
		wanted, own.Use, root = append(wanted, system...), revealed, hidden
	}
	wanted = append(wanted, own, place{Path: l.scratch.temp(), Use: writable, rank: ownTemp})
	for _, dir := range profile.Opened {
		wanted = append(wanted, place{Path: dir, Use: writable})
	}
	var claims sharedtmp.Claims
	if watched && !profile.Limits.ReadOnly && sharedtmp.Dir() != "" {
		claims = profile.TempClaims
	}
	ownSockets := claims.List()
	if l.relay != nil && l.relay.Socket() != "" {
		ownSockets = append(ownSockets, l.relay.Socket())
	}
	cachePlaces, variables, err := l.openCaches(init.caches, profile, wanted, env)
	if err != nil {
		return nil, nil, fmt.Errorf("opening the caches: %w", err)
	}
	wanted = append(wanted, cachePlaces...)
	wanted = append(wanted, init.hostSockets(profile, wanted, ownSockets)...)
	variables = append(variables, tempVariables(l.scratch.temp(), profile, env)...)
	if init.proxyAddress != "" {
		variables = append(variables, network.Variables(init.proxyAddress)...)
	}
	env = env.With(variables...)

	places := plan(root, wanted)
	places.Links, places.recorded, places.hasMounts = links, slices.Concat(profile.Workdirs, l.survey.gitDirs), l.level().Kind == Namespaces
	places.patterns, places.pnpmStore = l.survey.patterns, init.caches.pathOf("pnpm")
	places.Sockets, places.allSockets, places.Offline = profile.Sockets, profile.AllSockets, profile.AllowHost != nil
	places.SharesTemp, places.claims, places.OwnSockets, places.sealed = claims != "", claims, ownSockets, profile.Isolation != nil
	if l.level().Kind != Landlock {
		env, err = l.git.reconcile(init, places, env, l.scratch)
		if err != nil {
			return nil, nil, err
		}
	}
	return places, places.limit(profile.Limits, env, l.scratch.temp()), nil
}

// tempVariables lead programs to the temp folder for what they would else put where they cannot write.
func tempVariables(temp string, profile *confine.Profile, env tool.Env) []string {
	// Chromium makes even a headless run's profile among its settings.
	variables := []string{"TMPDIR=" + temp, "TMUX_TMPDIR=" + temp, "CHROME_CONFIG_HOME=" + temp}
	runtimeDir := env.Get("XDG_RUNTIME_DIR")
	isOpened := profile.AllSockets || holdsAny(runtimeDir, slices.Concat(profile.Sockets, profile.Writable))
	if runtimeDir == "" || !isOpened {
		variables = append(variables, "XDG_RUNTIME_DIR="+temp)
	}
	return variables
}

// Denied lists the files and folders that a profile hides, without starting anything. It does not know them while the sandbox is off.
func (l *Launcher) Denied(profile *confine.Profile) (denied []string, known bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed || !profile.Enabled {
		return nil, false
	}
	l.updateSurvey(profile)
	return slices.DeleteFunc(paths(l.survey.places(), hidden), func(path string) bool {
		_, err := os.Lstat(path)
		return err != nil
	}), true
}

func (l *Launcher) updateSurvey(profile *confine.Profile) {
	if l.survey == nil || l.survey.profile != profile.Base() {
		l.survey = newSurvey(profile.Base(), l.survey)
		if l.level().Kind == Seatbelt {
			l.survey.leaveToPatterns()
		}
	}
	l.survey.refresh(false)
}
