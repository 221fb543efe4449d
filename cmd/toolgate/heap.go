package main

// heapFloor makes the collector wait until the heap is this much larger. The
// live heap is so small that it would otherwise run during start-up, and then
// after every few dozen calls. Never being touched, the floor takes no memory itself.
var heapFloor []byte

func raiseHeapFloor() {
	heapFloor = make([]byte, 16<<20)
}
