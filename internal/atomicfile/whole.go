package atomicfile

import "github.com/toolgate/toolgate/internal/tool"

// ReadWhole returns the content of an ordinary file of at most limit bytes.
func ReadWhole(path tool.Path, limit int64) ([]byte, error) {
	file, info, err := OpenRegular(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return ReadAll(file, info, limit)
}
