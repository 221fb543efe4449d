package web

import (
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/JohannesKaufmann/dom"
	"golang.org/x/net/html"
)

const (
	// maxIndent and maxLinkGrowth keep a page from swelling many times over as it becomes Markdown.
	maxIndent     = 12
	maxLinkGrowth = 300
	// maxLinkBytes is for all of a page's links together. Later ones keep only their text.
	maxLinkBytes = 16 << 20
)

// extract finds a page's title and main content. It goes by what the markup declares,
// not by scoring prose, which loses the code, tables and link lists of reference pages.
func extract(document *html.Node, location *url.URL) (title string, content *html.Node) {
	if node := dom.FindFirstNode(document, named("title")); node != nil {
		title = strings.Join(strings.Fields(dom.CollectText(node)), " ")
	}
	if node := dom.FindFirstNode(document, named("base")); node != nil {
		if base, err := location.Parse(attribute(node, "href")); err == nil && len(base.String()) <= maxURL {
			location = base
		}
	}
	prune(document, isInvisible)
	content = mainContent(document)
	// A page that is nothing but navigation, such as an index, is kept whole.
	if textSize(content, isBoilerplate) > 0 {
		prune(content, isBoilerplate)
	}
	tidy(content, &links{base: location, left: maxLinkBytes}, 0)
	return title, content
}

func named(names ...string) func(*html.Node) bool {
	return func(n *html.Node) bool { return n.Type == html.ElementNode && slices.Contains(names, n.Data) }
}

func attribute(n *html.Node, name string) string { return dom.GetAttributeOr(n, name, "") }

func hasClass(n *html.Node, names ...string) bool {
	for class := range strings.FieldsSeq(attribute(n, "class")) {
		if slices.Contains(names, class) {
			return true
		}
	}
	return false
}

func inside(n *html.Node, names ...string) bool {
	for ancestor := range n.Ancestors() {
		if slices.Contains(names, ancestor.Data) {
			return true
		}
	}
	return false
}

// isInvisible is false for elements that are merely marked hidden: they are mostly the closed tabs of a code sample.
func isInvisible(n *html.Node) bool {
	return named("head", "title", "template", "svg", "canvas", "select")(n) ||
		hasClass(n, "headerlink", "mw-editsection", "linenos", "lineno")
}

func isBoilerplate(n *html.Node) bool {
	switch attribute(n, "role") {
	case "navigation", "banner", "contentinfo", "search", "dialog":
		return true
	}
	switch n.Data {
	case "nav", "dialog":
		return true
	case "button":
		return attribute(n, "role") != "tab" && !inside(n, "h1", "h2", "h3", "h4", "h5", "h6")
	case "header", "footer":
		if inside(n, "main", "article", "section", "blockquote") {
			return false
		}
		holdsTitle := n.Data == "header" && dom.FindFirstNode(n, named("h1")) != nil
		return !holdsTitle
	}
	return hasClass(n, "navheader", "navfooter", "sphinxsidebar")
}

func prune(n *html.Node, unwanted func(*html.Node) bool) {
	for child := n.FirstChild; child != nil; {
		next := child.NextSibling
		if child.Type == html.ElementNode && unwanted(child) {
			n.RemoveChild(child)
		} else {
			prune(child, unwanted)
		}
		child = next
	}
}

func textSize(n *html.Node, skip func(*html.Node) bool) (size int) {
	for child := range n.ChildNodes() {
		if child.Type == html.TextNode {
			size += len(strings.TrimSpace(child.Data))
		} else if child.Type == html.ElementNode && !skip(child) {
			size += textSize(child, skip)
		}
	}
	return size
}

// mainContent is the one main element or article, provided that it holds a fair share of the text.
func mainContent(document *html.Node) *html.Node {
	total := textSize(document, isBoilerplate)
	for _, candidate := range []struct {
		is    func(*html.Node) bool
		share int
	}{
		{func(n *html.Node) bool { return named("main")(n) || attribute(n, "role") == "main" }, total / 10},
		{named("article"), total * 2 / 3},
	} {
		if found := outermost(document, candidate.is); len(found) == 1 && textSize(found[0], isBoilerplate) > candidate.share {
			return found[0]
		}
	}
	return document
}

func outermost(n *html.Node, is func(*html.Node) bool) (found []*html.Node) {
	for child := range n.ChildNodes() {
		if is(child) {
			found = append(found, child)
		} else {
			found = append(found, outermost(child, is)...)
		}
	}
	return found
}

// tidy makes links absolute, and drops those that lead nowhere a model can go.
func tidy(n *html.Node, links *links, indent int) {
	if n.Type == html.ElementNode {
		switch n.Data {
		case "noscript":
			n.Data = "div"
		case "ul", "ol", "blockquote":
			indent++
			if indent > maxIndent {
				n.Data = "div"
			}
		case "a":
			n.Attr = []html.Attribute{{Key: "href", Val: links.absolute(attribute(n, "href"))}}
			if n.Attr[0].Val == "" {
				n.Data = "span"
			}
		case "sup":
			if !inside(n.Parent, "sup") {
				markSuperscript(n)
			}
		case "math":
			if tex := attribute(n, "alttext"); tex != "" {
				n.FirstChild, n.LastChild = nil, nil
				n.AppendChild(textNode("$" + tex + "$"))
			}
		case "img":
			n.Attr = []html.Attribute{{Key: "src", Val: links.absolute(attribute(n, "src"))}, {Key: "alt", Val: attribute(n, "alt")}}
		}
	}
	for child := range n.ChildNodes() {
		tidy(child, links, indent)
	}
}

// markSuperscript marks a superscript, or 2 to the 10th would read as 210. Signs, links and ordinals' endings need no mark.
func markSuperscript(n *html.Node) {
	content := strings.TrimSpace(dom.CollectText(n))
	isSign := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	isSignOrFootnote := strings.TrimFunc(content, isSign) == "" || content[0] == '['
	isOrdinal := slices.Contains([]string{"st", "nd", "rd", "th"}, content)
	if isSignOrFootnote || isOrdinal {
		return
	}
	if inside(n, "a") || dom.FindFirstNode(n, named("a")) != nil {
		return
	}
	mark := "^"
	if content[0] != '(' && strings.ContainsFunc(content, isSign) {
		mark = "^("
		n.AppendChild(textNode(")"))
	}
	n.InsertBefore(textNode(mark), n.FirstChild)
}

func textNode(data string) *html.Node { return &html.Node{Type: html.TextNode, Data: data} }

// links resolves a page's references.
type links struct {
	base *url.URL
	left int
}

func (l *links) absolute(reference string) string {
	reference = strings.TrimSpace(reference)
	if reference == "" || reference[0] == '#' || l.left <= 0 {
		return ""
	}
	l.left -= len(reference)
	resolved, err := l.base.Parse(reference)
	if err != nil || resolved.Scheme == "data" || resolved.Scheme == "javascript" {
		return ""
	}
	if full := resolved.String(); len(full) <= len(reference)+maxLinkGrowth {
		l.left -= len(full) - len(reference)
		return full
	}
	return reference
}
