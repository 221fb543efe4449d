package gitrepo

import (
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
)

// IsObject reports whether id names an object of this kind and content. Nobody can forge that without knowing the content.
func IsObject(id, kind string, size int64, content io.Reader) bool {
	digest := sha1.New()
	if len(id) == 2*sha256.Size {
		digest = sha256.New()
	}
	fmt.Fprintf(digest, "%s %d\x00", kind, size)
	_, err := io.Copy(digest, content)
	return err == nil && hex.EncodeToString(digest.Sum(nil)) == id
}
