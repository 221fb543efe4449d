//go:build unix && !linux

package proc

// members stands for the tree by its process group, in the form that kill takes.
func members(leader int) []int {
	if !groupExists(leader) {
		return nil
	}
	return []int{-leader}
}
