package sandbox

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/toolgate/toolgate/internal/proc"
	"github.com/toolgate/toolgate/sandbox/seccomp"
)

// namespaces describes an init process's namespaces, in which every user keeps their id.
// For root all ids are mapped but one. unmappedID is that one, or 0 if there is none.
func namespaces(privateNetwork bool) (attributes *syscall.SysProcAttr, unmappedID int) {
	own := func(id int) []syscall.SysProcIDMap {
		return []syscall.SysProcIDMap{{ContainerID: id, HostID: id, Size: 1}}
	}
	attributes = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC,
		UidMappings: own(os.Geteuid()),
		GidMappings: own(os.Getegid()),
		// The init process's own needs, and those of the overlays that act in its name.
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_DAC_OVERRIDE, unix.CAP_DAC_READ_SEARCH, unix.CAP_FOWNER, unix.CAP_CHOWN, unix.CAP_SYS_CHROOT},
	}
	if privateNetwork {
		attributes.Cloneflags |= unix.CLONE_NEWNET
	}
	users, groups := knownIDs("/proc/self/uid_map"), knownIDs("/proc/self/gid_map")
	if os.Geteuid() != 0 || len(users) == 0 || users[len(users)-1].Size < 2 {
		return attributes, 0
	}
	last := &users[len(users)-1]
	last.Size--
	attributes.UidMappings, attributes.GidMappings = users, groups
	setgroups, _ := os.ReadFile("/proc/self/setgroups")
	attributes.GidMappingsEnableSetgroups = strings.HasPrefix(string(setgroups), "allow")
	return attributes, last.HostID + last.Size
}

// knownIDs maps each id that this process knows to itself.
func knownIDs(file string) (ids []syscall.SysProcIDMap) {
	text, _ := os.ReadFile(file)
	for line := range strings.Lines(string(text)) {
		var first, outside, size int
		if _, err := fmt.Sscan(line, &first, &outside, &size); err == nil {
			ids = append(ids, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: size})
		}
	}
	return ids
}

func probe() Support {
	support := probeConfinement()
	support.Unwatched = probeSupervisor()
	return support
}

// probeSupervisor says why no supervisor can run here, or returns "". It tries on a thread that is then thrown away.
func probeSupervisor() string {
	failure := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == os.Getpid() {
			// The main thread cannot be thrown away. While it is held here, the next try gets another.
			defer runtime.UnlockOSThread()
			tried := make(chan error)
			go func() {
				runtime.LockOSThread()
				tried <- seccomp.Try()
			}()
			failure <- <-tried
			return
		}
		failure <- seccomp.Try()
	}()
	switch err := <-failure; {
	case errors.Is(err, unix.EBUSY):
		return "toolgate runs under another one, as in WSL2 with mirrored networking"
	case err != nil:
		return "seccomp's notifications are not usable (" + err.Error() + ")"
	}
	return ""
}

func probeConfinement() Support {
	if !mainRan.Load() {
		panic("sandbox.Main must be called first, by main or TestMain") // or the probe would run the program again
	}
	cmd := proc.Helper(probeRole)
	cmd.SysProcAttr, _ = namespaces(false)
	var complaint strings.Builder
	cmd.Stderr = &complaint
	err := cmd.Run()
	// A shortage is no reason to use a weaker sandbox: the command then fails, and a later one is confined.
	if err == nil || errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.ENOMEM) || errors.Is(err, unix.EMFILE) {
		return Support{Kind: Namespaces}
	}
	why := "user namespaces are not usable (" + cause(err, complaint.String()) + ")"
	if landlockVersion() < landlockRename || auditArch() == 0 {
		return Support{Kind: None, Why: why + ", nor is Landlock (Linux 5.19 or later)"}
	}
	return Support{Kind: Landlock, Why: why}
}

func cause(err error, complaint string) string {
	if isRestrictedByAppArmor() {
		return "AppArmor restricts them, and `toolgate doctor` prints the steps that lift that"
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error() + "; a container's seccomp profile or the sysctl user.max_user_namespaces may forbid them"
	}
	if complaint != "" {
		return strings.TrimSpace(complaint)
	}
	return err.Error()
}

// tryMounts runs in the probe's namespaces, and tries each kind of call that an init process depends on.
func tryMounts() error {
	if err := mountProc(); err != nil {
		return err
	}
	if err := mount("tmpfs", "/dev", 0, ""); err != nil {
		return err
	}
	return makeReadOnly(unix.AT_FDCWD, "/")
}
