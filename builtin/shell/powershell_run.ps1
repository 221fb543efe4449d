# Runs the script on descriptor 4, and reports the last directory on descriptor 3.
$PSStyle.OutputRendering = 'PlainText'
$ProgressPreference = 'SilentlyContinue'
$__succeeded = $true
try {
    . ([scriptblock]::Create([IO.File]::ReadAllText('/dev/fd/4') + "`n`n" + '$__succeeded = $?')) | Out-Default
} finally {
    [IO.File]::WriteAllText('/dev/fd/3', "`0$($ExecutionContext.SessionState.Path.CurrentFileSystemLocation.ProviderPath)`n")
}
if (-not $__succeeded) { exit $(if ($LASTEXITCODE) { $LASTEXITCODE } else { 1 }) }
