package web

import (
	"bytes"
	"fmt"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

const (
	// maxPieces bounds the tags, texts and lines of a page, and so its tree, which takes far more memory than its text.
	maxPieces = 500_000
	// disguise goes before a tag's name, to make it one that the parser has no rules for.
	disguise = "x-"
)

// parse builds the tree of a page, or of its start if it has more than maxPieces.
func parse(source string) (document *html.Node, cut bool, err error) {
	sieved, cut := sieve(source)
	if document, err = html.Parse(bytes.NewReader(sieved)); err != nil {
		return nil, false, err
	}
	for n := range document.Descendants() {
		if n.Type == html.ElementNode {
			n.Data = strings.TrimPrefix(n.Data, disguise)
		}
	}
	return document, cut, nil
}

// sieve rewrites a page so that its tree has no more than a few nodes for each piece: the parser cannot be given a limit.
// What is never shown is left out, and so are attributes that nothing reads. Text is escaped, so that the parser finds no tag that was not counted here.
func sieve(source string) (sieved []byte, cut bool) {
	sieved = append(make([]byte, 0, min(len(source), 1<<20)), "<!doctype html>"...)
	tokens := html.NewTokenizer(strings.NewReader(source))
	for pieces, unseen := 0, false; pieces < maxPieces; {
		kind := tokens.Next()
		switch {
		case kind == html.ErrorToken:
			return sieved, false
		case kind == html.TextToken && !unseen:
			pieces++
			for _, c := range tokens.Raw() {
				if c == '<' {
					sieved = append(sieved, "&lt;"...)
					continue
				}
				if sieved = append(sieved, c); c == '\n' || c == '\r' {
					if pieces++; pieces > maxPieces {
						break
					}
				}
			}
		case kind == html.StartTagToken, kind == html.SelfClosingTagToken, kind == html.EndTagToken:
			before := len(sieved)
			if sieved, unseen = appendTag(sieved, tokens, kind); len(sieved) > before {
				pieces++
			}
		}
	}
	return sieved, true
}

// appendTag also reports whether the text that follows the tag is unseen.
func appendTag(sieved []byte, tokens *html.Tokenizer, kind html.TokenType) (_ []byte, unseen bool) {
	name, hasAttributes := tokens.TagName()
	tag, prefix := atom.Lookup(name), ""
	if kind == html.SelfClosingTagToken || tag == atom.Noscript {
		tokens.NextIsNotRawText()
	}
	switch tag {
	case atom.Script, atom.Style, atom.Iframe, atom.Textarea, atom.Noembed, atom.Noframes:
		return sieved, kind == html.StartTagToken
	case atom.Html, atom.Body, atom.Font, atom.Meta, atom.Link, atom.Input:
		return sieved, false
	case atom.Title:
		if kind == html.SelfClosingTagToken {
			return sieved, false
		}
	case atom.Xmp, atom.Plaintext:
		name = []byte("pre")
	case atom.B, atom.Big, atom.Code, atom.Em, atom.I, atom.Nobr, atom.S, atom.Small, atom.Strike, atom.Strong, atom.Tt, atom.U:
		prefix = disguise // or the parser would copy each of these that is left open into every later paragraph
	case atom.Noscript:
		prefix = disguise // or it would take the content for text
	}
	if sieved = append(sieved, '<'); kind == html.EndTagToken {
		sieved = append(sieved, '/')
	}
	sieved = append(append(sieved, prefix...), name...)
	for hasAttributes {
		var key, value []byte
		switch key, value, hasAttributes = tokens.TagAttr(); string(key) {
		case "href", "src", "alt", "alttext", "class", "role", "colspan", "rowspan", "start":
			if len(value) <= maxURL {
				sieved = fmt.Appendf(sieved, ` %s="%s"`, key, html.EscapeString(string(value)))
			}
		}
	}
	if kind == html.SelfClosingTagToken {
		sieved = append(sieved, '/')
	}
	return append(sieved, '>'), false
}
