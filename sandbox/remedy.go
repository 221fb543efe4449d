package sandbox

import (
	_ "embed" // for the AppArmor profile
	"fmt"
	"os"
	"runtime"
	"strings"
)

// appArmorProfile is the one that the deb installs.
//
//go:embed apparmor.profile
var appArmorProfile string

func isRestrictedByAppArmor() bool {
	restricted, _ := os.ReadFile("/proc/sys/kernel/apparmor_restrict_unprivileged_userns") // only Ubuntu's kernels have it
	return strings.HasPrefix(string(restricted), "1") && os.Geteuid() != 0
}

// Remedy says how to get the whole sandbox on a machine that lacks it.
func Remedy() string {
	switch {
	case runtime.GOOS == "windows":
		return "run toolgate in WSL"
	case runtime.GOOS != "linux":
		return "run toolgate outside any other sandbox"
	case isRestrictedByAppArmor():
		program, _ := os.Executable() // Linux always knows
		return appArmorSteps(program)
	}
	return "allow user namespaces: in a container, by its seccomp profile; elsewhere, by the sysctls user.max_user_namespaces and kernel.unprivileged_userns_clone"
}

func appArmorSteps(program string) string {
	const file = "/etc/apparmor.d/toolgate-local"
	profile := strings.Replace(appArmorProfile, `toolgate "/usr/bin/toolgate"`, fmt.Sprintf("toolgate-local %q", program), 1)
	return "run these, and restart your client:\n" + "sudo tee " + file + " >/dev/null <<'END'\n" + profile + "END\nsudo apparmor_parser --replace " + file
}
