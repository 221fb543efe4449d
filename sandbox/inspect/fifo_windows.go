package inspect

import "errors"

const replyFlags = 0

func makeFIFO(string) error { return errors.ErrUnsupported }
