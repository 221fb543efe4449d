package media

import (
	"encoding/binary"
	"image"

	"golang.org/x/image/draw"
)

// shrink at most halves in each step, so that the quick scaler skips no pixel.
func shrink(source image.Image, side int) image.Image {
	for {
		size := source.Bounds().Size()
		longest := max(size.X, size.Y)
		if longest <= side {
			return source
		}
		if pixels := premultiplied(source); pixels != nil && shouldHalve(size, side) {
			source = halve(pixels)
			continue
		}
		next := max(side, longest/2)
		smaller := image.NewRGBA(image.Rect(0, 0, max(1, size.X*next/longest), max(1, size.Y*next/longest)))
		draw.ApproxBiLinear.Scale(smaller, smaller.Rect, source, source.Bounds(), draw.Src, nil)
		source = smaller
	}
}

// shouldHalve reports whether to halve exactly. That is sharper and far quicker, so it is done even where the result is a little under side, as for a 4K screen.
func shouldHalve(size image.Point, side int) bool {
	return max(size.X, size.Y)/2 >= side*19/20 && min(size.X, size.Y) > 1
}

// premultiplied returns an image as RGBA if that takes no conversion, and otherwise nil.
func premultiplied(source image.Image) *image.RGBA {
	if straight, ok := source.(*image.NRGBA); ok && straight.Opaque() {
		return (*image.RGBA)(straight)
	}
	pixels, _ := source.(*image.RGBA)
	return pixels
}

// halve averages each square of four pixels.
func halve(source *image.RGBA) *image.RGBA {
	half := image.NewRGBA(image.Rectangle{Max: source.Rect.Size().Div(2)})
	for y := range half.Rect.Dy() {
		upper, lower, out := source.Pix[2*y*source.Stride:], source.Pix[(2*y+1)*source.Stride:], half.Pix[y*half.Stride:]
		for x := range half.Rect.Dx() {
			above, below := binary.LittleEndian.Uint64(upper[8*x:]), binary.LittleEndian.Uint64(lower[8*x:])
			binary.LittleEndian.PutUint32(out[4*x:], mean(above, below))
		}
	}
	return half
}

// mean averages two pairs of pixels. Every other channel is summed at once, each with a spare byte to carry into.
func mean(above, below uint64) uint32 {
	const alternate, rounding = 0x00ff00ff00ff00ff, 0x00020002
	even, odd := above&alternate+below&alternate, above>>8&alternate+below>>8&alternate
	return uint32(even+even>>32+rounding)>>2&0x00ff00ff | uint32(odd+odd>>32+rounding)<<6&0xff00ff00
}
