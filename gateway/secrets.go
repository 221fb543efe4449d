package gateway

import (
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/redact"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

// learnSecrets gives a prepared call of a built-in tool its view of the conversation's secrets.
func (j *job) learnSecrets() {
	willRun := j.decision.Verdict != policy.Deny && j.met == nil
	if !willRun || j.tool.Upstream != nil || !j.rules.Config.MaskSecrets {
		return
	}
	secrets := j.gateway.sessions.Of(j.call.Conversation.Top()).secretsUnder(j.rules)
	if j.tool.NeedsWorkspace {
		secrets.Refresh(j.request.Root)
	}
	var paths []string
	for _, e := range j.plan.Effects {
		switch {
		case e.Kind == effect.Read || e.Kind == effect.Write:
			paths = append(paths, e.Path.Real)
			if e.Path.Given != e.Path.Real {
				paths = append(paths, e.Path.Given)
			}
		case e.Kind != effect.Run || e.Command.Role < effect.Harmless:
			paths = append(paths, "") // it may print anything
		}
	}
	j.call.Secrets = secrets.For(j.request.Root, j.request.Dir, paths)
}

// secretsUnder returns the conversation's secrets, with those of the rules' variables.
func (s *session) secretsUnder(rules *Rules) *redact.Secrets {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.secrets == nil {
		s.secrets = redact.New(s.conversation.Account.Boundary)
	}
	if s.secretsRules != rules {
		s.secrets.LearnVariables(rules.Config.ChildEnv)
		s.secretsRules = rules
	}
	return s.secrets
}

// masked puts placeholders for the secrets in a result's text.
func (j *job) masked(result *tool.Result) *tool.Result {
	for i, block := range result.Content {
		result.Content[i].Text = j.call.Secrets.Mask(block.Text)
	}
	return result
}
