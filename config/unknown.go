package config

import (
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
)

// This file decides what to say about the keys that toolgate does not apply. One that
// sets a limit is always named, since its author would otherwise believe that it holds.

// unknownKey is a key that the settings' types lack.
type unknownKey struct {
	doc *document
	// shared is set if other programs read the file too.
	shared bool
	path   []string
	value  any
	// siblings are the keys that exist at its place.
	siblings map[string]reflect.Type
}

// Claude Code's keys that toolgate does not apply, separated by spaces.
const (
	// harmlessKeys loosen, or concern something that toolgate does not have.
	harmlessKeys = `allowAllClaudeAiMcps allowAppleEvents allowedChannelPlugins allowLocalBinding allowMachLookup
		allowPlaintextInject alwaysThinkingEnabled apiKeyHelper attribution autoMemoryEnabled autoUpdates autoUpdatesChannel
		awsAuthRefresh awsCredentialExport awsPairs bwrapPath companyAnnouncements decode description disableAgentView
		disableBrowserExternalNavigation disableBundledSkills disableClaudeAiConnectors disableDeepLinkRegistration
		disableMobileSimulatorTools disableRemoteControl disableWorkflows effortLevel enableAllProjectMcpServers
		enabledMcpjsonServers enableWeakerNestedSandbox enableWeakerNetworkIsolation extract extraKnownMarketplaces
		feedbackSurveyState fileSuggestion ignoreViolations includeCoAuthoredBy includeGitInstructions injectHosts language
		maskClaims maskDuplicates model onExtractNoMatch otelHeadersHelper outputStyle plansDirectory requiredMaximumVersion
		requiredMinimumVersion respectGitignore ripgrep showTurnDuration sigv4 skipDangerousModePermissionPrompt socatPath
		spinnerTipsEnabled spinnerVerbs statusLine teammateMode theme tlsTerminate verbose`
	// limitKeys limit something that toolgate does.
	limitKeys = `disableSideloadFlags forceRemoteSettingsRefresh httpProxyPort ignorePatterns policyHelper processWrapper
		socksProxyPort strictPluginOnlyCustomization wslInheritsWindowsSettings`
	// agentLimitKeys limit an agent, so they matter only once toolgate has a model.
	agentLimitKeys = `agent allowedProviders autoMode availableModels claudeMd claudeMdExcludes cleanupPeriodDays deniedModels
		enforceAvailableModels forceLoginGatewayUrl forceLoginMethod forceLoginOrgUUID`
	// pluginLimitKeys limit where plugins come from, so they matter only once a plugin's hooks run.
	pluginLimitKeys = `allowedMarketplaces blockedMarketplaces disableCommandPluginSources strictKnownMarketplaces`
	// limitPrefixes start the name of a limit that none of the lists has yet.
	limitPrefixes = `allowed allowManaged block denied deny disable disallow enforce force require restrict strict`

	// limitVariables are limits that Claude Code takes from "env".
	limitVariables = `CLAUDE_CODE_SCRIPT_CAPS CLAUDE_CODE_SHELL_PREFIX CLAUDE_CODE_SUBPROCESS_ENV_SCRUB`
	// agentLimitEvents are hook events that can stop an agent, and that toolgate's never raises.
	agentLimitEvents = `Elicitation ElicitationResult PostToolBatch PreModelSwitch TeammateIdle UserPromptExpansion`
)

func listed(list, name string) bool {
	return slices.Contains(strings.Fields(list), name)
}

// notApplied is the warning for a limit that does not hold here.
func notApplied(where, key string) string {
	return fmt.Sprintf("%s: toolgate does not apply %q, so that limit does not hold here", where, key)
}

// nameUnknownKeys warns of mistakes and of limits. It needs the merged settings.
func (l *loader) nameUnknownKeys(keys []unknownKey) {
	for _, key := range keys {
		if warning := key.warning(l.config); warning != "" {
			l.warn(warning)
		}
	}
}

// warning returns "" for a key that can pass quietly.
func (k unknownKey) warning(c *Config) string {
	name, dotted := k.path[len(k.path)-1], strings.Join(k.path, ".")
	isComment := strings.HasPrefix(name, "$") || strings.HasPrefix(name, "_") || strings.HasPrefix(name, "//")
	if isComment || listed(harmlessKeys, name) || dotted == "sandbox.filesystem.disabled" {
		return ""
	}
	where := k.doc.at(k.path...)
	if known, matters := k.knownLimit(c); known {
		if !matters {
			return ""
		}
		return notApplied(where, dotted)
	}

	ignored := fmt.Sprintf("%s: unknown key %q is ignored", where, dotted)
	meant := Nearest(name, slices.Sorted(maps.Keys(k.siblings)))
	switch {
	case fieldTypes(reflect.TypeFor[Permissions]())[name] != nil:
		return ignored + `; it belongs under "permissions"`
	case meant != "":
		return fmt.Sprintf("%s; did you mean %q?", ignored, meant)
	case !k.shared:
		return ignored
	case k.looksLikeLimit():
		return notApplied(where, dotted)
	}
	return ""
}

// knownLimit reports whether the key is one of Claude Code's limits, and whether it would bind anything here.
func (k unknownKey) knownLimit(c *Config) (known, matters bool) {
	name := k.path[len(k.path)-1]
	isOn := k.value != nil && k.value != false
	switch {
	case name == "skillOverrides":
		overrides, _ := k.value.(tree)
		choices := slices.Collect(maps.Values(overrides))
		return true, slices.Contains(choices, "off") || slices.Contains(choices, "user-invocable-only")
	case listed(limitKeys, name):
		return true, isOn
	case listed(agentLimitKeys, name):
		return true, isOn && c.Model != ""
	case listed(pluginLimitKeys, name):
		return true, isOn && len(c.Plugins) > 0
	}
	return false, false
}

// looksLikeLimit guesses for a key that is newer than the lists above, or that belongs to another client.
func (k unknownKey) looksLikeLimit() bool {
	name := k.path[len(k.path)-1]
	switch k.path[0] {
	case "permissions", "sandbox":
		return true
	case "mcpServers":
		selectsTools := strings.HasSuffix(strings.ToLower(name), "tools")
		switchesOff := name == "enabled" && k.value == false
		return selectsTools || switchesOff
	}
	startsName := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	return k.value != false && slices.ContainsFunc(strings.Fields(limitPrefixes), startsName)
}

// nameIneffectiveLimits warns of the limits that have a known key, and still do nothing here.
func (l *loader) nameIneffectiveLimits(layers []layer) {
	for _, layer := range layers {
		for name := range strings.FieldsSeq(limitVariables) {
			value, _ := lookup(layer.doc.tree, "env", name).(string)
			if value != "" && value != "0" {
				l.warn(notApplied(layer.doc.at("env", name), "env."+name))
			}
		}
		for _, key := range []string{"disableBypassPermissionsMode", "disableAutoMode"} {
			value, isSet := lookup(layer.doc.tree, "permissions", key).(string)
			if isSet && value != "disable" {
				l.warn(fmt.Sprintf(`%s: permissions.%s does nothing unless it is "disable"`, layer.doc.at("permissions", key), key))
			}
		}
	}
	for _, event := range slices.Sorted(maps.Keys(l.config.Hooks)) {
		wouldBindAgent := l.config.Model != "" && listed(agentLimitEvents, event)
		groups := l.config.Hooks[event]
		wouldBindSkills := event == "PreSkillShellCommand"
		if len(groups) > 0 && (wouldBindAgent || wouldBindSkills) {
			l.warn(notApplied(groups[0].Source, "hooks."+event))
		}
	}
}

// nameManagedServerFile warns of the file with which an administrator fixes Claude Code's servers.
func (l *loader) nameManagedServerFile() {
	if len(l.config.Servers) == 0 {
		return
	}
	path := join(l.places.ClaudeManagedDir, "managed-mcp.json")
	if _, err := os.Stat(path); err == nil {
		l.warn(path + ": toolgate does not keep to these servers; allowedMcpServers in managed settings does limit it")
	}
}
