package console

import (
	"io/fs"
	"regexp"
	"strings"
	"testing"
)

func TestEveryFormThatPostsIsHandledOnce(t *testing.T) {
	pages, _ := fs.Glob(files, "pages/*.html")
	posting := regexp.MustCompile(`<form [^>]*method="post"[^>]*>(.{0,30})`)
	for _, name := range pages {
		if name == "pages/consent.html" {
			continue // it changes nothing on the server, and strangers can send it, so it must leave no ticket
		}
		source, _ := files.ReadFile(name)
		for _, form := range posting.FindAllStringSubmatch(string(source), -1) {
			if !strings.HasPrefix(form[1], `{{template "once" $}}`) && !strings.HasPrefix(form[1], `{{template "user fields" $}}`) {
				t.Errorf(`%s: this form must begin with {{template "once" $}}: %s`, name, form[0])
			}
		}
	}
}
