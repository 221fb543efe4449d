package gitrepo

import (
	"slices"
	"strings"
)

// Power is what a setting can make git do.
type Power uint8

// The powers, weakest first.
const (
	// Plain settings run nothing, and send nothing anywhere new.
	Plain Power = iota
	// Directs is a setting that says where code comes from or goes, such as a remote's URL.
	Directs
	// Runs is a setting that names a program, or one that is not known here and so might.
	Runs
)

// plainSections hold no key that names a program or a destination.
var plainSections = strings.Fields(`user author committer color advice column i18n log status blame grep index feature pack repack
	rerere rebase apply am stash tag versionsort checkout clean add commitgraph extensions worktree sparse safe gitflow`)

// plainKeys are the like keys of other sections. A * stands for any subsection.
var plainKeys = strings.Fields(`core.repositoryformatversion core.filemode core.bare core.logallrefupdates core.ignorecase core.symlinks
	core.precomposeunicode core.autocrlf core.eol core.safecrlf core.quotepath core.sparsecheckout core.sparsecheckoutcone
	core.untrackedcache core.commitgraph core.multipackindex core.abbrev core.whitespace core.compression core.longpaths core.commentchar
	core.preloadindex core.fscache core.splitindex core.sharedrepository core.trustctime core.checkstat
	init.defaultbranch commit.gpgsign commit.verbose commit.cleanup gpg.format gc.auto gc.autodetach gc.writecommitgraph
	maintenance.auto maintenance.strategy pull.rebase pull.ff push.default push.autosetupremote push.followtags
	fetch.prune fetch.prunetags fetch.writecommitgraph fetch.recursesubmodules merge.ff merge.conflictstyle merge.renames merge.autostash
	diff.renames diff.renamelimit diff.algorithm diff.colormoved diff.mnemonicprefix diff.noprefix diff.submodule
	branch.sort branch.autosetupmerge branch.autosetuprebase branch.*.merge branch.*.rebase branch.*.description
	branch.*.vscode-merge-base branch.*.gh-merge-base branch.*.github-pr-owner-number
	remote.*.fetch remote.*.tagopt remote.*.prune remote.*.promisor remote.*.partialclonefilter remote.*.gh-resolved
	submodule.active submodule.recurse submodule.*.active submodule.*.branch submodule.*.ignore submodule.*.shallow
	lfs.repositoryformatversion lfs.*.access lfs.*.locksverify lfs.locksverify http.postbuffer http.version`)

var directingKeys = strings.Fields(`remote.*.url remote.*.pushurl remote.*.push remote.*.mirror url.*.insteadof url.*.pushinsteadof
	submodule.*.url core.worktree lfs.url`)

// remoteKeys take a remote's name, or a URL in its place.
var remoteKeys = []string{"branch.*.remote", "branch.*.pushremote", "remote.pushdefault"}

// Power says what the entry can make git do.
func (e Entry) Power() Power {
	name := e.Section + "." + e.Key
	if e.HasSubsection {
		name = e.Section + ".*." + e.Key
	}
	switch {
	case slices.Contains(plainSections, e.Section), slices.Contains(plainKeys, name):
		return Plain
	case slices.Contains(remoteKeys, name):
		if strings.ContainsAny(e.Value, `/:\`) {
			return Directs
		}
		return Plain
	case slices.Contains(directingKeys, name):
		return Directs
	case name == "submodule.*.update" && !strings.HasPrefix(e.Value, "!"):
		return Plain
	case name == "core.fsmonitor" && (e.Value == "true" || e.Value == "false"):
		return Plain // git's own monitor
	}
	return Runs
}
