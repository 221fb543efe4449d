package main

import (
	"bufio"
	"bytes"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"os"
	"strings"
)

// writeLog writes numbered lines of 100 bytes.
func writeLog(path string, lines int) {
	file := must(os.Create(path))
	out := bufio.NewWriterSize(file, 1<<20)
	padding := strings.Repeat("request handled ", 6)[:84]
	for i := range lines {
		fmt.Fprintf(out, "line %09d %s\n", i+1, padding)
	}
	check(out.Flush(), file.Close())
}

func sourceFile(functions int) string {
	var text strings.Builder
	text.WriteString("package sample\n\nconst state = \"even\"\n")
	for i := range functions {
		fmt.Fprintf(&text, "\n// Step%d adds its number.\nfunc Step%d(n int) int {\n\treturn n + %d\n}\n", i, i, i)
	}
	return text.String()
}

// samplePDF has forty lines of text on each page.
func samplePDF(pages int) string {
	objects := []string{"<</Type/Catalog/Pages 2 0 R>>", "", "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>"}
	var kids string
	for page := range pages {
		content := "BT /F 11 Tf 14 TL 50 760 Td " + strings.Repeat(fmt.Sprintf("(Page %d says much the same on every line.) ' ", page+1), 40) + "ET"
		kids += fmt.Sprintf("%d 0 R ", len(objects)+1)
		objects = append(objects,
			fmt.Sprintf("<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<</Font<</F 3 0 R>>>>/Contents %d 0 R>>", len(objects)+2),
			fmt.Sprintf("<</Length %d>>stream\n%s\nendstream", len(content), content))
	}
	objects[1] = fmt.Sprintf("<</Type/Pages/Count %d/Kids[%s]>>", pages, kids)
	body, table := "%PDF-1.4\n", fmt.Sprintf("xref\n0 %d\n0000000000 65535 f \n", len(objects)+1)
	for i, text := range objects {
		table += fmt.Sprintf("%010d 00000 n \n", len(body))
		body += fmt.Sprintf("%d 0 obj\n%s\nendobj\n", i+1, text)
	}
	return fmt.Sprintf("%s%strailer<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n", body, table, len(objects)+1, len(body))
}

func samplePNG(width, height int) string {
	picture := image.NewRGBA(image.Rect(0, 0, width, height))
	for y := range height {
		for x := range width {
			picture.SetRGBA(x, y, color.RGBA{uint8(x / 16), uint8(y / 8), uint8(x / 64 * (y / 64) * 40), 255})
		}
	}
	var encoded bytes.Buffer
	check(png.Encode(&encoded, picture))
	return encoded.String()
}

func samplePage(sections int) string {
	return "<html><body><main>" + strings.Repeat("<h2>A heading</h2><p>Some <a href='/x'>linked</a> prose, and <code>code</code>.</p><ul><li>one<li>two</ul>", sections) + "</main></body></html>"
}

const sampleNotebook = `{"nbformat":4,"nbformat_minor":5,"metadata":{},"cells":[{"id":"a","cell_type":"code","metadata":{},"execution_count":null,"outputs":[],"source":["x = 1"]}]}`
