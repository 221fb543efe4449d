package main

import (
	"net/http"

	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/tool"
)

func agentCommand(*options) *cobra.Command { return &cobra.Command{Use: "agent", Hidden: true} }

func (a *app) agentTools() []*tool.Tool { return nil }

// agentEntries lists what the project's sub-agents need trust for.
func agentEntries(*config.Config) []config.Entry { return nil }

// addModelFlags gives a command the flags that choose a model.
func (o *options) addModelFlags(cmd *cobra.Command) *cobra.Command { return cmd }

// mountTriggers adds the webhooks to an HTTP server's routes.
func (a *app) mountTriggers(*http.ServeMux) {}
