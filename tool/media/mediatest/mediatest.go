// Package mediatest makes images and PDFs for tests.
package mediatest

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"strings"
)

// PNG returns a black image.
func PNG(width, height int) []byte {
	var out bytes.Buffer
	if err := png.Encode(&out, image.NewGray(image.Rect(0, 0, width, height))); err != nil {
		panic(err)
	}
	return out.Bytes()
}

// PDF returns a document with one page for each text. An empty text gives a page with only a drawing.
func PDF(texts ...string) []byte {
	objects := []string{"<</Type/Catalog/Pages 2 0 R>>", "", "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>"}
	var kids strings.Builder
	for _, text := range texts {
		content := "100 100 200 200 re f"
		if text != "" {
			content = "BT /F 10 Tf 12 TL 50 750 Td (" + strings.ReplaceAll(text, "\n", ") ' (") + ") ' ET"
		}
		fmt.Fprintf(&kids, "%d 0 R ", len(objects)+1)
		objects = append(objects,
			fmt.Sprintf("<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<</Font<</F 3 0 R>>>>/Contents %d 0 R>>", len(objects)+2),
			fmt.Sprintf("<</Length %d>>\nstream\n%s\nendstream", len(content), content))
	}
	objects[1] = fmt.Sprintf("<</Type/Pages/Count %d/Kids[%s]>>", len(texts), &kids)
	out := []byte("%PDF-1.4\n")
	table := fmt.Appendf(nil, "xref\n0 %d\n0000000000 65535 f \n", len(objects)+1)
	for i, object := range objects {
		table = fmt.Appendf(table, "%010d 00000 n \n", len(out))
		out = fmt.Appendf(out, "%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	return fmt.Appendf(out, "%strailer\n<</Root 1 0 R/Size %d>>\nstartxref\n%d\n%%%%EOF\n", table, len(objects)+1, len(out))
}

// LockedPDF returns a document that no password opens.
func LockedPDF() []byte {
	key := strings.Repeat("ab", 32)
	lock := "trailer\n<</ID[<00><00>]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<" + key + ">/U<" + key + ">>>"
	return bytes.Replace(PDF("secret"), []byte("trailer\n<<"), []byte(lock), 1)
}
