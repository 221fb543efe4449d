package rawjson

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"io"
	"slices"
	"strings"
)

// Canonical writes a value so that key order, spacing and escapes make no difference. No value is an empty object.
func Canonical(value []byte) string {
	if len(value) == 0 {
		return "{}"
	}
	var parts []string
	switch value[0] {
	case '{':
		for key, member := range Members(value) {
			parts = append(parts, string(String(string(key)))+":"+Canonical(member))
		}
		slices.Sort(parts)
	case '[':
		for element := range Elements(value) {
			parts = append(parts, Canonical(element))
		}
	case '"':
		return string(String(Text(value)))
	default:
		return string(value)
	}
	return string(value[:1]) + strings.Join(parts, ",") + string(value[len(value)-1:])
}

// Digest returns a hash, in hexadecimal, that differs for any two lists of parts.
func Digest(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		hash.Write(binary.AppendUvarint(nil, uint64(len(part))))
		_, _ = io.WriteString(hash, part) // a hash takes everything
	}
	return hex.EncodeToString(hash.Sum(nil))
}
