// Command crossvet runs the checks of go vet on source alone. For another system, go vet itself would first compile
// every dependency, which takes minutes.
package main

import (
	"golang.org/x/tools/go/analysis/multichecker"
	"golang.org/x/tools/go/analysis/suite/vet"
)

func main() { multichecker.Main(vet.Suite...) }
