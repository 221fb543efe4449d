package clients

import (
	"bytes"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// draft is a file as it is on disk and as it is to be.
//
// Several records can change one file, and rely on one value in it. Each of them lists that change,
// and the last to be undone takes it back.
type draft struct {
	path string
	// found and text are nil when there is no file.
	found, text []byte
	// doc is text, parsed on first use. Once it is edited, text is stale until close.
	doc    *document
	edited bool

	changes []change
	// claims are the changes of other records, by the name of their key.
	claims map[string][]claim
	backup backup
	// touched is set if this plan or the last one changes the file.
	touched bool
	// inUse is set if some record has changes in the file once this plan is applied.
	inUse bool
}

// claim is a change that another record relies on.
type claim struct {
	change
	by *Record
}

func (d *draft) differs() bool { return !bytes.Equal(d.found, d.text) }

func (d *draft) claimsOn(key []string) []claim {
	return slices.DeleteFunc(slices.Clone(d.claims[strings.Join(key, ".")]), func(c claim) bool { return !slices.Equal(c.Key, key) })
}

func claimedItems(claims []claim) (items []string) {
	for _, c := range claims {
		items = append(items, c.Items...)
	}
	return items
}

// draft returns the plan's draft of a file. A new draft starts with the last plan's changes taken out, unless this plan builds on them.
func (p *Plan) draft(path string) *draft {
	if at := slices.IndexFunc(p.drafts, func(d *draft) bool { return d.path == path }); at >= 0 {
		return p.drafts[at]
	}
	found, err := readFile(path)
	p.keepError(err)
	d := &draft{path: path, found: found, text: found, claims: map[string][]claim{}, backup: backup{Text: found}}
	p.drafts = append(p.drafts, d)
	for dir := filepath.Dir(path); !exists(dir) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		d.backup.Folder = dir
	}
	var mine, theirs []change
	if p.earlier != nil {
		mine = p.earlier.Files[path]
	}
	for _, other := range p.others {
		theirs = append(theirs, other.Files[path]...)
		for _, c := range other.Files[path] {
			d.claims[c.name()] = append(d.claims[c.name()], claim{c, other})
		}
	}
	d.touched = mine != nil
	d.inUse = theirs != nil
	if !d.touched && !d.inUse {
		return d
	}
	p.updateBackup(d, slices.Concat(theirs, mine))
	switch {
	case p.inPlace:
		d.inUse = true
	case !d.inUse:
		d.text = d.backup.Text
	case d.touched && found != nil:
		p.revertUnshared(d, mine)
	}
	return d
}

// updateBackup loads a file's backup. If someone has edited the file since, the backup is made again: their text, with init's changes taken out.
func (p *Plan) updateBackup(d *draft, changes []change) {
	saved, err := readBackup(p.places, d.path)
	p.keepError(err)
	if saved != nil {
		d.backup = *saved
	}
	if d.backup.After == digest(d.found) {
		return
	}
	madeByInit := d.backup.Text == nil
	scratch := &draft{path: d.path, text: d.found}
	if d.found != nil && p.open(scratch) != nil {
		for _, c := range slices.Backward(changes) {
			p.fail(d, scratch.revert(c))
		}
		p.fail(d, scratch.close())
	}
	d.backup.Text = scratch.text
	isEmpty := len(bytes.Trim(scratch.text, "{} \t\r\n")) == 0
	if madeByInit && isEmpty {
		d.backup.Text = nil
	}
}

// revertUnshared takes back the changes that no other record relies on. A key that another has set gets that one's value.
func (p *Plan) revertUnshared(d *draft, changes []change) {
	e := p.open(d)
	if e == nil {
		return
	}
	kept := map[string][]string{}
	for _, c := range slices.Backward(changes) {
		claims := d.claimsOn(c.Key)
		at := slices.IndexFunc(claims, func(other claim) bool { return other.isInPlace(e) })
		switch {
		case c.Items != nil:
			c.Items = without(c.Items, claimedItems(claims))
		case at >= 0:
			user := fmt.Sprintf("%s in %s", claims[at].by.Client, claims[at].by.Workspace)
			kept[user] = append(kept[user], c.name())
			continue
		case len(claims) > 0:
			c.Old = claims[0].New
		}
		p.fail(d, d.revert(c))
	}
	for _, user := range slices.Sorted(maps.Keys(kept)) {
		p.note("%s keeps %s, until init is undone for %s.", d.path, strings.Join(kept[user], ", "), user)
	}
}

// noteChanged names the values that init added and cannot take back.
func (p *Plan) noteChanged(d *draft) {
	var names []string
	for _, c := range p.earlier.Files[d.path] {
		wasAdded := c.New != nil && c.Old == nil
		isShared := len(d.claimsOn(c.Key)) > 0
		if wasAdded && !isShared && p.get(d.path, c.Key...) != nil {
			names = append(names, c.name())
		}
	}
	if names != nil {
		p.note("%s keeps what was changed after init: %s.", d.path, strings.Join(names, ", "))
	}
}

// open returns a draft's editor, or nil once the plan has failed.
func (p *Plan) open(d *draft) editor {
	if d.doc == nil && p.err == nil {
		var err error
		d.doc, err = parse(d.path, d.text)
		p.fail(d, err)
	}
	if p.err != nil {
		return nil
	}
	return d.doc.editor
}

func (d *draft) close() (err error) {
	if d.edited {
		d.text, err = d.doc.save()
	}
	d.doc, d.edited = nil, false
	return err
}

func (d *draft) revert(c change) error {
	d.edited = true
	return c.revert(d.doc.editor)
}

// apply makes a change. What another record has already done of it counts as done by this one too.
func (d *draft) apply(c *change) error {
	claims, wanted := d.claimsOn(c.Key), c.Items
	owner := slices.IndexFunc(claims, func(other claim) bool { return other.owns(d.doc.editor) })
	if err := c.apply(d.doc.editor); err != nil {
		return err
	}
	d.edited = d.edited || !c.isNoop()
	if c.Items != nil {
		wereThere := without(wanted, c.Items)
		usersOwn := without(wereThere, claimedItems(claims))
		c.Items = without(wanted, usersOwn)
	} else if owner >= 0 {
		c.Old = claims[owner].Old
	}
	if !c.isNoop() {
		c.Depth = d.depthBefore(c)
		d.changes = append(d.changes, *c)
		d.touched, d.inUse = true, true
	}
	return nil
}

// depthBefore is how many parts of a change's key were there before any record's changes.
func (d *draft) depthBefore(c *change) int {
	depth := c.Depth
	for _, claims := range d.claims {
		for _, other := range claims {
			madeOuterKey := other.Depth < min(depth, len(other.Key))
			if madeOuterKey && hasPrefix(c.Key, other.Key[:other.Depth+1]) {
				depth = other.Depth
			}
		}
	}
	return depth
}
