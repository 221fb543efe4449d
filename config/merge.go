package config

import (
	"slices"

	"github.com/knadh/koanf/v2"
)

// merge checks the layers, adds the plugins' hooks, and fills in the settings that apply and those that wait.
func (l *loader) merge(layers []layer) error {
	var unknown []unknownKey
	for _, layer := range layers {
		keys, err := layer.validate()
		if err != nil {
			return err
		}
		unknown = append(unknown, keys...)
		grants, limits := layer.dropReserved()
		l.config.Ignored = append(l.config.Ignored, grants...)
		l.warn(limits...)
	}
	plugins, err := l.pluginLayers(layers)
	if err != nil {
		return err
	}
	layers = append(layers, plugins...)

	// The managed layers go first, since they say what the others may set.
	var managedTrees []tree
	for _, layer := range layers {
		if layer.level == levelManaged {
			layer.annotate(layer.doc.tree, l.places)
			managedTrees = append(managedTrees, layer.doc.tree)
		}
	}
	var managed Settings
	if err := mergeInto(&managed, managedTrees); err != nil {
		return err
	}

	var appliedTrees, waitingTrees []tree
	for _, layer := range layers {
		applied := layer.doc.tree
		if layer.level != levelManaged {
			layer.dropManagedOnly(&managed)
			if layer.level == levelProject {
				var waiting tree
				applied, waiting = l.splitByTrust(layer)
				layer.annotate(waiting, l.places)
				waitingTrees = append(waitingTrees, waiting)
			}
			layer.annotate(applied, l.places)
		}
		appliedTrees = append(appliedTrees, applied)
	}
	if err := mergeInto(&l.config.WaitingSettings, waitingTrees); err != nil {
		return err
	}
	if err := mergeInto(&l.config.Settings, appliedTrees); err != nil {
		return err
	}
	l.dropDisabledHooks(&managed)
	l.limitHTTPHooks(&managed)
	l.nameUnknownKeys(unknown)
	l.nameIneffectiveLimits(layers)
	return nil
}

// mergeInto lays checked trees over settings, lowest first.
func mergeInto(settings *Settings, trees []tree) error {
	// Keys such as domains hold dots, so koanf's delimiter must be something that no key has.
	merged := koanf.New("\x00")
	for _, t := range trees {
		if err := merged.Load(treeProvider(t), nil, koanf.WithMergeFunc(mergeLayer)); err != nil {
			return err
		}
	}
	return convert(merged.Raw(), settings)
}

// dropDisabledHooks applies disableAllHooks. Only managed settings can disable a managed hook.
func (l *loader) dropDisabledHooks(managed *Settings) {
	if !l.config.DisableAllHooks {
		return
	}
	l.config.WaitingSettings.Hooks = nil
	for event, groups := range l.config.Hooks {
		l.config.Hooks[event] = slices.DeleteFunc(groups, func(group HookGroup) bool {
			return !group.Managed || managed.DisableAllHooks
		})
	}
}

// splitByTrust divides a project's layer into the entries that apply and those that wait for trust.
func (l *loader) splitByTrust(layer layer) (applied, waiting tree) {
	entryOf := func(key string, value any) Entry {
		entry := NewEntry(l.places, layer.path, key, value)
		if layer.plugin != nil {
			entry.File = "the plugin " + layer.plugin.ID // its path changes with each version
		}
		return entry
	}
	waits := map[string]bool{}
	applied = filterEntries(layer.doc.tree, nil, func(key string, value any) bool {
		entry := entryOf(key, value)
		switch {
		case slices.Contains(l.trust.ClientOnly, entry.Digest()):
			return false
		case entry.restricts():
			l.config.restrictions = append(l.config.restrictions, entry)
			return true
		}
		admitted := l.admit(entry)
		waits[entry.Digest()] = !admitted
		return admitted
	})
	waiting = filterEntries(layer.doc.tree, nil, func(key string, value any) bool {
		return waits[entryOf(key, value).Digest()]
	})
	return applied, waiting
}

// admit reports whether a project's entry applies, and notes it as waiting if not.
func (l *loader) admit(entry Entry) bool {
	if l.config.Admits(entry) {
		return true
	}
	l.config.Waiting = append(l.config.Waiting, entry)
	return false
}
