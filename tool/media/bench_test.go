package media

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"testing"
)

func BenchmarkScreenshot(b *testing.B) {
	screen := image.NewRGBA(image.Rect(0, 0, 3840, 2160))
	for y := range screen.Rect.Dy() {
		for x := range screen.Rect.Dx() {
			screen.SetRGBA(x, y, color.RGBA{uint8(x / 16), uint8(y / 8), uint8(x / 64 * (y / 64) * 40), 255})
		}
	}
	var encoded bytes.Buffer
	if err := png.Encode(&encoded, screen); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		picture, err := ReadImage(encoded.Bytes())
		if err != nil {
			b.Fatal(err)
		}
		b.ReportMetric(float64(len(picture.Data)), "bytes")
	}
}
