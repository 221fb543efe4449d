package replay

// recentEntries is how many of its latest entries a recent is sure to hold.
const recentEntries = 4096

// recent is a map that forgets its older entries. The zero value is empty.
type recent[V any] struct {
	newer, older map[string]V
}

func (r *recent[V]) get(key string) (value V, found bool) {
	if value, found := r.newer[key]; found {
		return value, true
	}
	value, found = r.older[key]
	return value, found
}

func (r *recent[V]) put(key string, value V) {
	if r.newer == nil || len(r.newer) == recentEntries {
		r.newer, r.older = map[string]V{}, r.newer
	}
	r.newer[key] = value
}
