package sandbox

import (
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/toolgate/toolgate/sandbox/sharedtmp"
)

// The versions of Landlock that brought what is used here.
const (
	landlockRename   = 2
	landlockTruncate = 3
	landlockTCP      = 4
	landlockScopes   = 6
	landlockSockets  = 9
)

const (
	rightsOnFiles = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE |
		unix.LANDLOCK_ACCESS_FS_TRUNCATE | unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	rightsToRead = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE
	// rightsOfVersion2 are all the rights up to that of moving files between folders.
	rightsOfVersion2 = unix.LANDLOCK_ACCESS_FS_REFER<<1 - 1
	allRights        = ^uint64(0)
)

// grant gives rights to paths and all beneath them.
type grant struct {
	paths  []string
	rights uint64
}

// landlockVersion is 0 where there is no Landlock.
func landlockVersion() int {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(version)
}

// scopes are what cannot reach out of a Landlock domain. Namespaces see to signals, and a private network to sockets.
func scopes(kind Kind, key initKey) (scoped uint64) {
	if landlockVersion() < landlockScopes {
		return 0
	}
	if !key.AllSockets && (kind == Landlock || !key.PrivateNetwork) {
		scoped |= unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	if kind == Landlock {
		scoped |= unix.LANDLOCK_SCOPE_SIGNAL
	}
	return scoped
}

func socketRight(key initKey) uint64 {
	if key.AllSockets || landlockVersion() < landlockSockets {
		return 0
	}
	return unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
}

// sealMounts keeps a command from changing mounts, even in a user namespace of its own, and
// from looking through /proc into another command's. It also shuts the host's Unix sockets.
func sealMounts(l *layout, key initKey) error {
	if l.SeesOthers {
		return nil
	}
	if landlockVersion() < landlockRename {
		return nil // the first version would refuse every move between folders
	}
	return landlock(unix.LandlockRulesetAttr{Handled_access_fs: unix.LANDLOCK_ACCESS_FS_REFER | socketRight(key), Scoped: scopes(Namespaces, key)}, []grant{
		{[]string{"/"}, unix.LANDLOCK_ACCESS_FS_REFER},
		{slices.Concat(paths(l.Places, writable, cached), l.Sockets, l.OwnSockets, []string{"/dev/shm"}), unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX},
	})
}

// restrictFiles is the sandbox without mounts. Landlock can only grant, so a hidden
// place is left out by granting its siblings, and nothing in a writable one is restricted.
func restrictFiles(l *layout, key initKey) error {
	if l.SeesOthers {
		return nil
	}
	handled := rightsOfVersion2 | socketRight(key)
	if landlockVersion() >= landlockTruncate {
		handled |= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	writables := paths(l.Places, writable)
	holes := slices.DeleteFunc(paths(l.Places, hidden, screened), func(path string) bool { return insideAny(writables, path) })
	var readable []string
	for _, root := range append(paths(l.Places, revealed), "/") {
		readable = append(readable, besides(root, append(holes, "/dev"))...)
	}
	const makesDevices = unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK | unix.LANDLOCK_ACCESS_FS_MAKE_CHAR
	var shared []string
	if l.SharesTemp {
		shared = []string{sharedtmp.Dir()}
	}
	restricted := unix.LandlockRulesetAttr{Handled_access_fs: handled}
	if l.LoopbackOnly {
		restricted.Handled_access_net = unix.LANDLOCK_ACCESS_NET_CONNECT_TCP
	}
	return landlock(restricted, []grant{
		// The supervisor opens the other end of a new terminal. A right to /dev/pts would be one to the person's terminals too.
		{append([]string{"/dev/ptmx", "/dev/pts/ptmx"}, l.Pipes...), rightsOnFiles},
		{shared, allRights &^ (makesDevices | rightsToRead | unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX)},
		{[]string{"/"}, unix.LANDLOCK_ACCESS_FS_READ_DIR},
		{readable, rightsToRead},
		{append(writables, "/dev/shm", "/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"),
			allRights &^ makesDevices},
		{slices.Concat(l.Sockets, l.OwnSockets), unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX},
	})
}

// landlock restricts the calling thread alone, which the libraries for it do not offer.
func landlock(handled unix.LandlockRulesetAttr, grants []grant) error {
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&handled)), unsafe.Sizeof(handled), 0)
	if errno != 0 {
		return os.NewSyscallError("landlock_create_ruleset", errno)
	}
	defer unix.Close(int(ruleset))
	for _, g := range grants {
		for _, path := range g.paths {
			// A grant that cannot be made only leaves the command with less.
			fd, err := openPath(path)
			if err != nil {
				continue
			}
			rule := unix.LandlockPathBeneathAttr{Allowed_access: g.rights & handled.Handled_access_fs, Parent_fd: int32(fd)}
			if !isDir(fd) {
				rule.Allowed_access &= rightsOnFiles
			}
			_, _, _ = unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
			unix.Close(fd)
		}
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return os.NewSyscallError("landlock_restrict_self", errno)
	}
	return nil
}

// restrictReads leaves only some places readable, on top of whatever else confines the thread.
func restrictReads(readable []string) error {
	const reads, moves = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR, unix.LANDLOCK_ACCESS_FS_REFER
	return landlock(unix.LandlockRulesetAttr{Handled_access_fs: reads | moves}, []grant{{readable, reads | moves}})
}
