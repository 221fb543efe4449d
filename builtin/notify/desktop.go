package notify

import "runtime"

// desktopCommand shows a message, which is only ever an argument. It is nil where there is no way to.
func desktopCommand(message string) []string {
	switch runtime.GOOS {
	case "darwin":
		return []string{"osascript", "-e", "on run argv", "-e", `display notification (item 1 of argv) with title "toolgate"`, "-e", "end run", "--", message}
	case "windows":
		return nil
	default:
		return []string{"notify-send", "--", "toolgate", escapeMarkup(message)}
	}
}
