package web

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

const (
	// maxPieces bounds the tags, texts and lines of a page, and so its tree, which takes far more memory than its text.
	maxPieces = 500_000
	// inertPrefix goes before a tag's name, to make it one that the parser has no rules for.
	inertPrefix = "x-"
)

// parse builds the tree of a page, or of its start if it has more than maxPieces.
func parse(source string) (document *html.Node, cut bool, err error) {
	simplified, cut, err := simplify(source)
	if err != nil {
		return nil, false, err
	}
	document, err = html.Parse(bytes.NewReader(simplified))
	if err != nil {
		return nil, false, err
	}
	for n := range document.Descendants() {
		if n.Type == html.ElementNode {
			n.Data = strings.TrimPrefix(n.Data, inertPrefix)
		}
	}
	return document, cut, nil
}

// simplify rewrites a page so that its tree has no more than a few nodes for each piece, since the parser cannot be given a limit.
// What is never shown is left out, and so are attributes that nothing reads.
func simplify(source string) (simplified []byte, cut bool, err error) {
	s := simplifier{tokens: newTokenizer(source), out: make([]byte, 0, min(len(source), 1<<20))}
	s.out = append(s.out, "<!doctype html>"...)
	for s.pieces < maxPieces {
		switch kind := s.tokens.Next(); kind {
		case html.ErrorToken:
			if err := s.tokens.Err(); !errors.Is(err, io.EOF) {
				return nil, false, err
			}
			return s.out, false, nil
		case html.TextToken:
			if !s.hidden {
				s.addText()
			}
		case html.StartTagToken, html.SelfClosingTagToken, html.EndTagToken:
			s.addTag(kind)
		}
	}
	return s.out, true, nil
}

type simplifier struct {
	tokens tokenizer
	out    []byte
	pieces int
	// hidden is set inside an element whose text is never shown, such as a script.
	hidden bool
}

// addText escapes the text, so that the parser finds no tag that was not counted here.
func (s *simplifier) addText() {
	s.pieces++
	for _, c := range s.tokens.Raw() {
		if c == '<' {
			s.out = append(s.out, "&lt;"...)
			continue
		}
		s.out = append(s.out, c)
		if c == '\n' || c == '\r' {
			s.pieces++
		}
		if s.pieces > maxPieces {
			return
		}
	}
}

func (s *simplifier) addTag(kind html.TokenType) {
	name, hasAttributes := s.tokens.TagName()
	tag, prefix := atom.Lookup(name), ""
	if kind == html.SelfClosingTagToken || tag == atom.Noscript {
		s.tokens.NextIsNotRawText()
	}
	s.hidden = false
	switch tag {
	case atom.Script, atom.Style, atom.Iframe, atom.Textarea, atom.Noembed, atom.Noframes:
		s.hidden = kind == html.StartTagToken
		return
	case atom.Html, atom.Body, atom.Font, atom.Meta, atom.Link, atom.Input:
		return
	case atom.Title:
		if kind == html.SelfClosingTagToken {
			return
		}
	case atom.Xmp, atom.Plaintext:
		name = []byte("pre")
	case atom.B, atom.Big, atom.Code, atom.Em, atom.I, atom.Nobr, atom.S, atom.Small, atom.Strike, atom.Strong, atom.Tt, atom.U:
		prefix = inertPrefix // or the parser would copy each of these that is left open into every later paragraph
	case atom.Noscript:
		prefix = inertPrefix // or it would take the content for text
	}
	s.pieces++
	s.out = append(s.out, '<')
	if kind == html.EndTagToken {
		s.out = append(s.out, '/')
	}
	s.out = append(s.out, prefix...)
	s.out = append(s.out, name...)
	if hasAttributes {
		s.addAttributes(tag)
	}
	if kind == html.SelfClosingTagToken {
		s.out = append(s.out, '/')
	}
	s.out = append(s.out, '>')
}

func (s *simplifier) addAttributes(tag atom.Atom) {
	for {
		key, value, more := s.tokens.TagAttr()
		if isUsed(tag, string(key)) && len(value) <= maxURL {
			s.out = fmt.Appendf(s.out, ` %s="%s"`, key, html.EscapeString(string(value)))
		}
		if !more {
			return
		}
	}
}

// isUsed reports whether an attribute bears on the Markdown. Each that is kept costs memory in every copy that the parser makes of its tag.
func isUsed(tag atom.Atom, attribute string) bool {
	switch attribute {
	case "class", "role":
		return true
	case "href":
		return tag == atom.A || tag == atom.Base
	case "src", "alt":
		return tag == atom.Img || tag == atom.Image
	case "colspan", "rowspan":
		return tag == atom.Td || tag == atom.Th
	case "start":
		return tag == atom.Ol
	case "alttext":
		return tag == atom.Math
	}
	return false
}
