package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/sandbox/confine"
)

// systemFiles are what programs need besides [fspath.SystemFolders]. The rest of /etc is the host's own business.
const systemFiles = `/etc/alternatives /etc/ld.so.* /etc/passwd /etc/group /etc/nsswitch.conf /etc/hosts /etc/protocols /etc/services
	/etc/localtime /etc/os-release /etc/mime.types /etc/terminfo /etc/fonts /etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf
	/etc/ca-certificates /etc/crypto-policies /etc/pki/ca-trust /etc/pki/tls/certs /etc/pki/tls/cert.pem
	/etc/java* /etc/python3* /etc/perl /sys/devices/system/cpu`

// systemView is what an isolated sandbox is shown of the host: places, and links by their paths.
var systemView = sync.OnceValues(func() (places []place, links map[string]string) {
	links = map[string]string{}
	for _, pattern := range append(fspath.SystemFolders(), strings.Fields(systemFiles)...) {
		found, _ := filepath.Glob(pattern)
		for _, path := range found {
			if target, err := os.Readlink(path); err == nil {
				links[path] = target
			} else if resolve("/", path) == path {
				places = append(places, place{Path: path, Use: revealed})
			}
		}
	}
	return places, links
})

// isolatedView is [systemView] with the account's own /tmp. That is a link, so that the file tools can follow it as well.
func isolatedView(profile *confine.Profile) (places []place, links map[string]string) {
	places, links = systemView()
	if profile.PrivateTemp == "" {
		return places, links
	}
	links = maps.Clone(links)
	links["/tmp"] = profile.PrivateTemp
	return append(slices.Clip(places), place{Path: profile.PrivateTemp, Use: writable, rank: workdir}), links
}

// adviseIsolated says how to show an isolated sandbox a program that it could not find.
func adviseIsolated(profile *confine.Profile, err error) error {
	isMissing := errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist)
	if profile.Isolation == nil || !isMissing {
		return err
	}
	return fmt.Errorf("%w; users see only the system's programs, and the server's admin can list another folder in sandbox.filesystem.allowRead", err)
}
