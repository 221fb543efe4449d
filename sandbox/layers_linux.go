package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/sandbox/cachestore"
	"github.com/toolgate/toolgate/tool"
)

// mountLayers puts a private layer over each cache, and returns where, or "" for one that the kernel will not cover.
func mountLayers(caches []string, dir string) (sources []string) {
	for _, lower := range caches {
		sources = append(sources, mountLayer(lower, dir))
	}
	return sources
}

func (init *initProcess) cacheLayers() (layers []tool.CacheLayer) {
	for _, c := range init.caches {
		if c.Source != "" {
			layers = append(layers, tool.CacheLayer{Cache: c.Path, Added: filepath.Join(init.layers.Dir, filepath.Base(c.Source))})
		}
	}
	return layers
}

func mountLayer(lower, dir string) string {
	if info, err := os.Stat(lower); err != nil || !info.IsDir() {
		return ""
	}
	name := rawjson.Digest(lower)[:12]
	upper, work, target := filepath.Join(dir, name), filepath.Join(dir, name+".work"), filepath.Join(stock, name)
	if _, err := os.Lstat(target); err == nil {
		return target // two variables name one folder
	}
	cachestore.RemoveAll(work) // the last mount has left a mark there that forbids another
	if errors.Join(os.MkdirAll(upper, 0o755), os.Mkdir(work, 0o700), os.Mkdir(target, 0o700)) != nil {
		return ""
	}
	forgetRemovals(upper)
	escape := strings.NewReplacer(`\`, `\\`, ",", `\,`, ":", `\:`).Replace
	// volatile spares the unmount a sync of the whole disk.
	options := "userxattr,volatile,lowerdir=" + escape(lower) + ",upperdir=" + escape(upper) + ",workdir=" + escape(work)
	if mount("overlay", target, unix.MS_NODEV, options) != nil {
		return ""
	}
	// The kernel leaves folders of mode 0 there, which would stop the person's rm -rf or backup of the state folder.
	cachestore.MakeRemovable(work)
	return target
}

// forgetRemovals brings back the folders of a cache that earlier commands cleared.
// They would else hide for good whatever the person puts there.
func forgetRemovals(upper string) {
	entries, _ := os.ReadDir(upper) // the mount fails on one that cannot be read
	for _, entry := range entries {
		path := filepath.Join(upper, entry.Name())
		if entry.Type()&fs.ModeCharDevice != 0 {
			os.Remove(path)
		} else if entry.IsDir() {
			_ = unix.Lremovexattr(path, "user.overlay.opaque") // few have it
		}
	}
}
