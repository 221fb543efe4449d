package gateway

import (
	"slices"

	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/tool"
)

// Limit puts a layer on every call of a new conversation and of its sub-agents, those made by hooks included.
func (g *Gateway) Limit(conversation *tool.Conversation, layers ...policy.Layer) {
	s := g.sessions.Of(conversation)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.layers = append(s.layers, layers...)
}

// LimitModel is Limit for the model's calls alone, and for the calls that those make, so that no tool is reached through another.
func (g *Gateway) LimitModel(conversation *tool.Conversation, layers ...policy.Layer) {
	s := g.sessions.Of(conversation)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.modelLayers = append(s.modelLayers, layers...)
}

// layersOf returns the layers on a call, from its conversation and those above it, and the allow rules of their skills.
func (g *Gateway) layersOf(conversation *tool.Conversation, fromHook bool) (layers []policy.Layer, grants []string) {
	for c := conversation; c != nil; c = c.Parent {
		s := g.sessions.Of(c)
		s.mu.Lock()
		layers = append(layers, s.layers...)
		if !fromHook {
			layers = append(layers, s.modelLayers...)
		}
		s.mu.Unlock()
	}
	if fromHook {
		return layers, nil
	}
	for _, rules := range g.skillRulesOf(conversation) {
		grants = append(grants, rules.allow...)
		if rules.layer != nil {
			layers = append(layers, rules.layer)
		}
	}
	return slices.Clip(layers), grants
}
