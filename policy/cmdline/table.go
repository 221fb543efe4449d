package cmdline

import (
	"github.com/toolgate/toolgate/tool/effect"
)

const (
	harmless = effect.Harmless
	editing  = effect.Editing
	launcher = effect.Launcher

	// safeVariables change how a program behaves, but not which code runs.
	safeVariables = "NODE_ENV RAILS_ENV RACK_ENV MIX_ENV APP_ENV CI DEBUG VERBOSE LOG_LEVEL PORT TZ TERM COLORTERM COLUMNS LINES " +
		"LANG LANGUAGE LC_ALL LC_CTYPE LC_COLLATE LC_MESSAGES LC_NUMERIC LC_TIME CHARSET NO_COLOR FORCE_COLOR CLICOLOR CLICOLOR_FORCE " +
		"LS_COLORS LSCOLORS GREP_COLOR GREP_COLORS GCC_COLORS TIME_STYLE BLOCK_SIZE BLOCKSIZE NODE_NO_WARNINGS " +
		"GOOS GOARCH GOARM GOAMD64 CGO_ENABLED GO111MODULE GOEXPERIMENT GOMAXPROCS GOGC GOMEMLIMIT GOTRACEBACK GODEBUG " +
		"RUST_BACKTRACE RUST_LOG CARGO_TERM_COLOR PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE PYTHONHASHSEED PYTHONIOENCODING PYTHONUTF8 " +
		"PYTEST_DISABLE_PLUGIN_AUTOLOAD GIT_TERMINAL_PROMPT GIT_OPTIONAL_LOCKS GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_AUTHOR_DATE " +
		"GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL GIT_COMMITTER_DATE DEBIAN_FRONTEND"
	// commandVariables hold a command that programs run.
	commandVariables = "EDITOR VISUAL PAGER BROWSER GIT_EDITOR GIT_SEQUENCE_EDITOR GIT_PAGER GIT_SSH GIT_SSH_COMMAND GIT_ASKPASS SSH_ASKPASS GIT_EXTERNAL_DIFF"
	// plainShellOptions and plainGitSettings change neither what words mean nor what runs.
	plainShellOptions = "errexit nounset pipefail xtrace verbose errtrace noclobber"
	plainGitSettings  = "user color advice init log status commit.gpgsign tag.gpgsign core.quotepath core.autocrlf core.filemode pull.rebase gc.auto"
	// displayGitSettings are those that scripts pass so that git's output is plain.
	displayGitSettings = "core.pager=cat color.ui=false color.ui=never color.ui=always core.quotepath=false core.quotepath=off"
	// plainQueries run nothing of the project's. Those of yarn, pnpm, cargo and go can: its files choose their toolchain.
	plainQueries = "node=--version node=-v npm=--version npm=-v python=--version python=-V python3=--version python3=-V " +
		"ruby=--version java=-version java=--version gcc=--version make=--version docker=--version " +
		"printenv=PATH printenv=HOME printenv=SHELL printenv=USER printenv=PWD"
	// passesEnv are the wrappers that a module search path passes through on its way to their command.
	passesEnv = "timeout time nice nohup stdbuf env"

	findValues = "-name -iname -path -ipath -wholename -iwholename -regex -iregex -regextype -lname -ilname -type -xtype -maxdepth -mindepth " +
		"-size -perm -user -group -uid -gid -mtime -mmin -atime -amin -ctime -cmin -links -inum -samefile -fstype -printf -files0-from"
	findWrites = "-fprint -fprint0 -fprintf -fls"

	gitLogValues = "-n -L -S -G --grep --author --committer --since --until --after --before --max-count --skip"
	gitListing   = "-a -r -v -l -i --all --remotes --verbose --list --show-current --merged --no-merged --contains --no-contains --color --no-color --column --no-column"
	recursive    = "-r -R --recursive"
)

// programs is all that is known of particular commands. One that is not here needs an allow rule.
var programs = [...]program{
	// The shell's own.
	{names: "cd, pushd, popd", role: harmless, inShell: true, grammar: cdGrammar},
	{names: "exit", role: harmless, inShell: true, grammar: exitGrammar},
	{names: "break, continue, return", role: harmless, inShell: true, grammar: jumpGrammar},
	{names: "eval", inShell: true, grammar: evalGrammar},
	{names: "source, .", inShell: true, grammar: sourceGrammar},
	{names: "trap", role: harmless, inShell: true, grammar: trapGrammar},
	{names: "set", role: harmless, inShell: true, grammar: setGrammar},
	{names: "test, [", role: harmless, grammar: testGrammar},
	{names: "export, declare, typeset, local, readonly", role: harmless, inShell: true, grammar: declareGrammar},
	{names: "read", role: harmless, inShell: true, grammar: bindGrammar, operands: changed, values: "-a -d -i -n -N -p -t -u", binds: "-a"},
	{names: "mapfile, readarray", role: harmless, inShell: true, grammar: bindGrammar, operands: changed, values: "-d -n -O -s -u -c", runs: "-C"},
	{names: "unset, getopts", role: harmless, inShell: true, grammar: bindGrammar, operands: changed},
	{names: "printf", role: harmless, inShell: true, grammar: bindGrammar, values: "-v", binds: "-v"},
	{names: "wait", role: harmless, inShell: true, grammar: bindGrammar, values: "-p", binds: "-p"},
	{names: "alias, enable, hash, shopt, fc, bind, complete, compgen, let", inShell: true, grammar: obscureGrammar},
	{names: "command", role: harmless, inShell: true, grammar: wrapperGrammar, describes: "-v -V"},
	{names: "builtin", role: harmless, inShell: true, grammar: wrapperGrammar},
	{names: "exec", role: harmless, grammar: wrapperGrammar, values: "-a", obscures: "-a"},

	// Commands that touch no file.
	{names: ":, true, false, echo, pwd, shift, dirs, sleep, seq, expr, basename, dirname, tr, which, type, whereis, whoami, id, groups, uname, arch, nproc, uptime, free, cal, locale, getconf, tty, df, yes, lscpu", role: harmless},
	{names: "ps", role: harmless, grammar: psGrammar},
	{names: "lsof", role: harmless, only: "-i -s -n -P -t -a", attached: "-i -s", values: "-p -c -u"},
	{names: "ss, netstat", role: harmless, only: "-a -l -n -p -t -u -x -s -r -e -o -H -4 -6"},
	{names: "date", role: harmless, values: "-d --date -r --reference", attached: "-I", reads: "-f --file", acts: "-s --set"},
	{names: "jobs", role: harmless, only: "-l -p -r -s", obscures: "-x"},
	{names: "pgrep", role: harmless, only: "-f -l -a -x -c -n -o -i", values: "-u -P"},
	{names: "mktemp", role: harmless, only: "-d -q --directory", most: 1},
	{names: "hostname", role: harmless, only: "-s -f -d -i -I --short --fqdn", most: 1},

	// Readers.
	{names: "cat, tac, rev, nl, expand, unexpand, fold, fmt, od, hexdump, strings, cmp, comm, paste, column, zcat, cksum, sum, bc", role: harmless, operands: read},
	{names: "head, tail", role: harmless, operands: read, values: "-n -c --lines --bytes"},
	{names: "wc", role: harmless, operands: read, lists: "--files0-from"},
	{names: "cut", role: harmless, operands: read, values: "-b -c -d -f --bytes --characters --delimiter --fields"},
	{names: "join", role: harmless, operands: read, values: "-t -1 -2 -j -o -e -a -v"},
	{names: "base64, base32", role: harmless, operands: read, values: "-w --wrap", writes: "-o --output"},
	{names: "md5sum, sha1sum, sha256sum, sha512sum, shasum, b2sum", role: harmless, operands: read, acts: "-c --check"},
	{names: "file", role: harmless, operands: read, lists: "-f --files-from", reads: "-m --magic-file", acts: "-C --compile"},
	{names: "sort", role: harmless, operands: read, values: "-k -t -S --key --field-separator", writes: "-o --output -T --temporary-directory",
		reads: "--random-source", lists: "--files0-from", runs: "--compress-program", same: "-o=--output"},
	{names: "uniq", role: harmless, operands: filtered, values: "-f -s -w"},
	{names: "xxd", role: harmless, operands: filtered, singleDash: true, values: "-c -g -l -s -o -n"},
	{names: "diff", role: harmless, operands: read, deep: always, follows: always, values: "-U -C -I -x -W --exclude --label", reads: "-X --exclude-from --from-file --to-file",
		acts: "--from-file --to-file"},
	{names: "grep, egrep, fgrep", role: harmless, operands: read, skip: 1, noSkip: "-e -f --regexp --file", here: true,
		values: "-e -m -A -B -C -d -D --regexp --max-count --after-context --before-context --context --include --exclude --exclude-dir --directories --label --devices --binary-files --group-separator", attached: "--binary",
		reads: "-f --file --exclude-from", deep: "-r -R -d --recursive --dereference-recursive --directories", follows: "-R --dereference-recursive",
		filters: grepFilters},
	{names: "rg", role: harmless, operands: read, skip: 1, noSkip: "-e -f --regexp --file --files --type-list", here: true, prefersStdin: true,
		values: "-e -g -t -T -m -A -B -C -r -j -M -d -E --regexp --glob --iglob --type --type-not --type-add --max-count --after-context --before-context --context --replace --max-depth --color --sort " +
			"--sortr --colors --encoding --engine --threads --max-columns --max-filesize --maxdepth --pre-glob --type-clear --dfa-size-limit --regex-size-limit --generate " +
			"--context-separator --field-context-separator --field-match-separator --path-separator --hyperlink-format",
		reads: "-f --file --ignore-file", runs: "--pre --hostname-bin", attached: "--files --ignore", deep: always, follows: "-L --follow", filters: ripgrepFilters,
		describes: "--files"},
	{names: "jq", role: harmless, operands: read, skip: 1, noSkip: "-f --from-file", values: "--indent", pairs: "--arg --argjson --slurpfile --rawfile", reads: "--slurpfile --rawfile", acts: "-L --run-tests"},
	{names: "sed", role: harmless, grammar: sedGrammar, operands: read, skip: 1, noSkip: "-e -f --expression --file", values: "-e -l --expression", reads: "-f --file",
		attached: "-i", inPlace: "-i -I --in-place", inPlaceRole: editing, same: "-i=--in-place"},
	{names: "awk, gawk, mawk, nawk", role: harmless, grammar: awkGrammar, operands: read, skip: 1, noSkip: "-e -f --source --file", values: "-F -v -e --source", reads: "-f --file", only: "-F"},
	{names: "less, more, bat, view, zless, zgrep, iconv, shuf", operands: read, writes: "-o --output"},

	// Listers.
	{names: "ls", role: harmless, operands: listedOnly, here: true, values: "-I --ignore --hide"},
	{names: "du", role: harmless, operands: listedOnly, here: true, values: "-d -B -t --max-depth --exclude", reads: "-X --exclude-from", lists: "--files0-from"},
	{names: "tree", role: harmless, operands: listedOnly, here: true, values: "-L -I -P", writes: "-o", acts: "-R --fromfile --infofile --gitfile --hintro --houtro"},
	{names: "stat", role: harmless, operands: listedOnly, values: "-c --format --printf"},
	{names: "realpath, readlink", role: harmless, operands: listedOnly},
	{names: "find", role: harmless, grammar: findGrammar, singleDash: true},
	{names: "fd, fdfind", operands: listedOnly, skip: 1, values: "-e -t -d -E", obscures: "-x -X --exec --exec-batch"},

	// Writers.
	{names: "tee", role: harmless, operands: output},
	{names: "mkdir", role: editing, operands: changed, values: "-m --mode", same: "-p=--parents"},
	{names: "touch", role: editing, operands: changed, values: "-d -t -r --date --reference"},
	{names: "rm", role: editing, operands: removed, deep: recursive, same: "-r=-R=--recursive -f=--force -d=--dir -v=--verbose"},
	{names: "rmdir", role: editing, operands: removed},
	{names: "cp", role: editing, operands: copied, values: "-t -S --target-directory --suffix", deep: recursive + " -a --archive", follows: "-L --dereference",
		acts: "-s -l --symbolic-link --link", same: "-r=-R=--recursive -f=--force"},
	{names: "mv", role: editing, operands: moved, values: "-t -S --target-directory --suffix", deep: always, same: "-f=--force"},
	{names: "ln", operands: linked, values: "-t -S --target-directory --suffix", deep: always, same: "-s=--symbolic -f=--force"},
	{names: "install", operands: copied, values: "-t -m -o -g --target-directory --mode"},
	{names: "scp", operands: copied, values: "-P -i -o -F -J", runs: "-S", deep: "-r", follows: always},
	{names: "rsync", operands: copied, values: "--exclude --include", runs: "-e --rsh", lists: "--files-from", deep: recursive + " -a --archive", follows: "-L --copy-links"},
	{names: "unlink, shred, trash", operands: removed},
	{names: "chmod, chown, chgrp", operands: changed, deep: "-R --recursive", same: "-R=--recursive"},
	{names: "truncate", operands: changed, values: "-s --size"},
	{names: "gzip, gunzip, bzip2, xz, zstd, dos2unix, unix2dos, nano, patch, sponge", operands: changed},
	{names: "ed, ex, vi, vim, nvim", operands: changed, code: always},
	{names: "zip", operands: read, deep: "-r -R --recurse-paths", follows: always},
	{names: "tar", grammar: archiveGrammar, values: "-f -C --file --directory --exclude", lists: "-T --files-from", runs: "-I --to-command --use-compress-program --checkpoint-action --rsh-command",
		attached: "--checkpoint"},
	{names: "dd", grammar: ddGrammar},
	{names: "curl", values: "-X -H -A -u -m --request --header", reads: "-T -K --upload-file --config", writes: "-o -D -c --output --dump-header --cookie-jar", attached: "--cookie",
		same: "-X=--request -d=--data -k=--insecure -o=--output -T=--upload-file -F=--form"},
	{names: "wget", reads: "--post-file --body-file -i --input-file", writes: "-O -o -P --output-document --output-file --directory-prefix"},
	{names: "kill, pkill, killall", singleDash: true, same: "-9=-KILL=-SIGKILL"},

	// Wrappers that only start another command.
	{names: "timeout, gtimeout", role: harmless, grammar: wrapperGrammar, skip: 1, values: "-k -s --kill-after --signal"},
	{names: "time", role: harmless, grammar: wrapperGrammar, values: "-f --format", writes: "-o --output"},
	{names: "nice", role: harmless, grammar: wrapperGrammar, values: "-n --adjustment"},
	{names: "nohup, noglob", role: harmless, grammar: wrapperGrammar},
	{names: "stdbuf", role: harmless, grammar: wrapperGrammar, values: "-i -o -e --input --output --error"},
	{names: "env", role: harmless, grammar: wrapperGrammar, setsEnv: true, values: "-u -C -P -a --unset --chdir --argv0", chdir: "-C --chdir", acts: "-P", runs: "-S --split-string",
		obscures: "-S -a --split-string --argv0"},
	{names: "xargs", role: harmless, grammar: xargsGrammar, values: "-I -J -n -P -L -s -d -E --max-args --max-procs --max-chars --delimiter --process-slot-var", attached: "-i -l -e",
		reads: "-a --arg-file", acts: "--process-slot-var"},
	{names: "sh, bash, dash", role: effect.Shell, grammar: shellGrammar, values: "-o -O --rcfile --init-file", only: "-c -e -u -x -v -n -E --noprofile --norc --version"},

	// Wrappers that need a rule of their own.
	{names: "zsh, ksh, ash, mksh, fish, csh, tcsh", grammar: shellGrammar, values: "-o"},
	{names: "sudo, doas, pkexec", grammar: wrapperGrammar, setsEnv: true, values: "-u -g -h -p -C -D -R -T -U -r -t --user --group --chdir", chdir: "-D --chdir", obscures: "-s -i --shell --login"},
	{names: "su, runuser, script, sg", values: "-u -s", runs: "-c --command --session-command", code: always},
	{names: "watch", role: launcher, grammar: wrapperGrammar, joins: true, values: "-n -q --interval --equexit"},
	{names: "setsid", role: launcher, grammar: wrapperGrammar},
	{names: "ionice", role: launcher, grammar: wrapperGrammar, values: "-c -n --class --classdata"},
	{names: "flock", role: launcher, grammar: wrapperGrammar, skip: 1, values: "-w -E --timeout --wait --conflict-exit-code", runs: "-c --command"},
	{names: "hyperfine, concurrently", operands: scripts, values: "-w -r -n -m -M --warmup --runs --names", runs: "-p -s -c --prepare --setup --cleanup --conclude --reference"},
	{names: "nix-shell", runs: "--run --command"},
	{names: "chroot, taskset, chrt, direnv exec, rustup run", grammar: wrapperGrammar, skip: 1},
	{names: "busybox, toybox, corepack, unbuffer, caffeinate, fakeroot, unshare, nsenter, setpriv, prlimit, systemd-run, valgrind, xvfb-run, proxychains, torsocks, chronic, " +
		"proxychains4, firejail, bwrap, proot, numactl, setarch, linux32, linux64, eatmydata, catchsegv, dbus-run-session, dbus-launch, ssh-agent, systemd-inhibit, systemd-cat, " +
		"sandbox-exec, rlwrap, sshpass, daemonize, cpulimit, trickle, ifne, run0, tini, dumb-init, xcrun, wsl", grammar: wrapperGrammar},
	{names: "entr", grammar: wrapperGrammar, code: always},
	{names: "gosu, su-exec, faketime, runcon, envdir", grammar: wrapperGrammar, skip: 1},
	{names: "tmux", grammar: tmuxGrammar, values: "-L -S -T", reads: "-f", runs: "-c"},
	{names: "tmux new, tmux new-session, tmux neww, tmux new-window, tmux splitw, tmux split-window, tmux respawnp, tmux respawn-pane, tmux respawnw, tmux respawn-window",
		grammar: wrapperGrammar, values: "-c -e -F -l -n -p -s -t -x -y", chdir: "-c"},
	{names: "tmux run, tmux run-shell, tmux pipep, tmux pipe-pane", grammar: wrapperGrammar, values: "-c -d -t", chdir: "-c"},
	{names: "tmux send, tmux send-keys", grammar: keysGrammar, values: "-c -N -t"},
	{names: "screen", grammar: screenGrammar, code: always},
	// These take a command in a form that is not followed, or run it elsewhere.
	{names: "at, batch, crontab, dtach, abduco, zellij, byobu, watchexec, nodemon, perf, gdb, lldb, expect, socat, ncat, start-stop-daemon, xterm, sqlite3, " +
		"kubectl exec, docker compose exec, docker compose run, podman exec, podman run, vagrant, adb, nix, mise, asdf, pyenv, rbenv", code: always},
	{names: "strace, ltrace", grammar: wrapperGrammar, values: "-e -p -s -u -E -P", writes: "-o"},
	{names: "parallel", grammar: parallelGrammar, values: "-j -n -N -P -I -a -S --jobs --max-args --colsep --timeout --halt --joblog", code: always},
	{names: "cross-env, dotenv", grammar: wrapperGrammar, setsEnv: true, reads: "-e"},
	{names: "npx, bunx, uvx, pnpx, npm exec, pnpm exec, pnpm dlx, yarn exec, yarn dlx, bun x, uv run, poetry run, pipenv run, pdm run, pipx run, conda run, bundle exec",
		grammar: wrapperGrammar, values: "-p -n --package --with --from --python --project --extra --group", runs: "-c --call"},
	{names: "python, python2, python3, pypy, pypy3", interprets: true, grammar: pythonGrammar, values: "-c -W -X", attached: "-m", code: "-c"},
	{names: "node, nodejs, tsx, ts-node, lua, luajit, Rscript, R, julia, osascript", interprets: true, attached: "-e", code: "-e -p --eval --print"},
	{names: "php", interprets: true, attached: "-r", code: "-r -R -B -E"},
	{names: "deno, pwsh, powershell, ssh, docker run, docker exec", interprets: true, code: always},
	{names: "npm run, go run", interprets: true},
	{names: "perl, ruby", interprets: true, skip: 1, noSkip: "-e -E", values: "-e -E", attached: "-i -I -M -m", inPlace: "-i", code: "-e -E"},
	{names: "java, gcc, g++, clang, openssl, ffmpeg, xcodebuild", singleDash: true},

	// Programs with subcommands.
	{names: "git", role: harmless, grammar: subcommandGrammar, values: "-C -c --git-dir --work-tree --namespace --config-env --attr-source", chdir: "-C", configures: "-c --config-env",
		only: "-P --no-pager --no-optional-locks --literal-pathspecs --no-replace-objects --version", acts: "--git-dir --work-tree", nested: "stash remote worktree submodule",
		same: "-f=--force"},
	{names: "git status, git rev-parse, git describe, git merge-base, git name-rev, git show-ref, git show-branch, git for-each-ref, git count-objects, git check-ignore, git check-attr, " +
		"git ls-tree, git cherry, git version, git stash list, git worktree list, git remote get-url, git submodule status", role: harmless, writes: "--output"},
	{names: "git log, git show, git diff, git diff-tree, git diff-index, git diff-files, git whatchanged, git shortlog, git rev-list, git range-diff, git stash show, git reflog show",
		role: harmless, operands: revisions, values: gitLogValues, writes: "--output", reads: "-O", acts: "--ext-diff", deep: "--no-index"},
	{names: "git cat-file", role: harmless, operands: revisions, acts: "--filters --textconv --batch --batch-command"},
	{names: "git blame, git annotate", role: harmless, operands: revisions, values: "-L", reads: "-S --contents --ignore-revs-file", writes: "--output"},
	{names: "git ls-files", role: harmless, reads: "-X --exclude-from", attached: "--exclude"},
	{names: "git grep", role: harmless, operands: revisions, skip: 1, noSkip: "-e -f", here: true, deep: always, values: "-e -m -A -B -C", reads: "-f", attached: "-O --open-files-in-pager",
		runs: "-O --open-files-in-pager"},
	{names: "git branch", role: harmless, only: gitListing, values: "--sort --format --points-at", most: 1, anyNumber: "-l --list --merged --no-merged --contains --no-contains",
		same: "-d=--delete -f=--force -m=--move -c=--copy", expands: "-D=-d=-f -M=-m=-f -C=-c=-f"},
	{names: "git tag", role: harmless, only: "-l -n --list --merged --no-merged --contains", attached: "-n", values: "--sort --format --points-at", most: 1, anyNumber: "-l --list --merged --no-merged --contains",
		same: "-d=--delete -f=--force"},
	{names: "git symbolic-ref", role: harmless, only: "-q --quiet --short", most: 2},
	{names: "git remote", role: harmless, only: "-v --verbose", most: 1},
	{names: "git reflog", role: harmless, values: "-n", writes: "--output", most: 1},
	{names: "git config", role: harmless, configures: always, global: ".gitconfig", only: "-l --list --get --get-all --get-regexp --local --global --show-origin --show-scope", most: 2, anyNumber: "--get --get-all --get-regexp"},
	{names: "git commit", values: "-m --message --author --date", reads: "-F --file -t --template", attached: "-S -u", same: "-n=--no-verify -a=--all -m=--message"},
	{names: "git push", values: "-o --push-option --repo", runs: "--receive-pack --exec", prefixes: "+=-f :=-d", expands: "--mirror=--mirror=-f",
		same: "-f=--force -d=--delete -u=--set-upstream -n=--dry-run --all=--branches --force-with-lease --force-if-includes --follow-tags --mirror --no-verify"},
	{names: "git fetch, git pull, git ls-remote", runs: "--upload-pack", same: "-f=--force", prefixes: "+=-f"},
	{names: "git clone", folder: 2, values: "-b -c -j -o --branch --config --depth --filter --jobs --origin --revision --shallow-exclude --shallow-since",
		reads: "--reference --reference-if-able --template", writes: "--separate-git-dir", runs: "-u --upload-pack"},
	{names: "git init", folder: 1, values: "-b --initial-branch --object-format --ref-format", reads: "--template", writes: "--separate-git-dir"},
	{names: "git worktree add, git worktree remove", folder: 1, values: "-b -B --reason", same: "-f=--force"},
	{names: "git rebase", runs: "-x --exec", same: "-i=--interactive -f=--force-rebase"},
	{names: "git difftool", runs: "-x --extcmd"},
	{names: "git checkout", operands: restored, same: "-f=--force"},
	{names: "git clean, git add", same: "-f=--force -A=--all -n=--dry-run"},
	{names: "git switch", same: "-f=--force=--discard-changes -c=--create -C=--force-create"},
	{names: "git rm", operands: changed, indexOnly: "--cached", same: "-f=--force"},
	{names: "git restore", operands: changed, indexOnly: "-S --staged", values: "-s --source", same: "-f=--force"},
	{names: "git subtree push", means: "git push"},
	{names: "git mv", operands: moved, deep: always, same: "-f=--force"},
	{names: "git bisect run", grammar: wrapperGrammar},
	{names: "git submodule foreach", grammar: wrapperGrammar, joins: true},
	{names: "npm, pnpm, yarn, bun", grammar: subcommandGrammar, values: "-w -C --prefix --workspace --registry --filter --cwd", code: "-e --eval --print", nested: "run",
		same: "install=i=add=in=ins=inst publish=pub=publ=publi=publis uninstall=rm=remove=un run=run-script test=t exec=x -g=--global -f=--force"},
	{names: "go, terraform, tofu", grammar: subcommandGrammar, singleDash: true, values: "-C", nested: "mod tool state"},
	{names: "go test, go build, go vet, go install", singleDash: true, values: "-run -bench -tags", runs: "-exec -toolexec -vettool", writes: "-o -coverprofile"},
	{names: "docker, podman", grammar: subcommandGrammar, values: "-H -c --host --context", nested: "compose container image volume network system", same: "-f=--force"},
	{names: "docker container", means: "docker"},
	{names: "docker-compose", means: "docker compose"},
	{names: "pip3", grammar: subcommandGrammar, means: "pip"},
	{names: "cargo", grammar: subcommandGrammar, toolchain: true},
	{names: "kubectl, helm", grammar: subcommandGrammar, values: "-n --namespace --context --kubeconfig", same: "-n=--namespace"},
	{names: "gh, glab, aws, gcloud, az", grammar: subcommandGrammar, values: "-R --repo --profile --region --project", nested: always},
	{names: "direnv, rustup, pip, uv, poetry, pipenv, pdm, pipx, conda, bundle, gem, composer, dotnet, make, just, mvn, gradle, brew, apt, apt-get, systemctl", grammar: subcommandGrammar, nested: "pip"},
}
