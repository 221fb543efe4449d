using namespace System.Management.Automation.Language

# Prints the commands and redirects of the script on stdin, and what else in it could have an effect.
[Console]::InputEncoding = [Console]::OutputEncoding = [Text.UTF8Encoding]::new()
$errors = $null
$script = [Parser]::ParseInput([Console]::In.ReadToEnd(), [ref]$null, [ref]$errors)
$commands, $writes, $unknown = @(), @(), @()
if ($errors) { $unknown += 'it does not parse' }
if ($script.ScriptRequirements) { $unknown += 'it loads modules' }

$aliases = @{}
Get-Alias | ForEach-Object { $aliases[$_.Name] = $_.Definition }

# Two NULs stand for words that are only known when the script runs.
function Get-Words($node) {
    if ($node -is [StringConstantExpressionAst]) { $node.Value }
    elseif ($node -is [ConstantExpressionAst]) { $node.Extent.Text }
    elseif ($node -is [ArrayLiteralAst]) { $node.Elements | ForEach-Object { Get-Words $_ } }
    elseif ($node -is [CommandParameterAst]) { '-' + $node.ParameterName; if ($node.Argument) { Get-Words $node.Argument } }
    else { "`0`0" }
}

# Syntax that does nothing but hold or choose among commands and values.
$inert = 'ScriptBlock', 'NamedBlock', 'StatementBlock', 'Pipeline', 'PipelineChain', 'CommandExpression', 'CommandParameter',
    'ConstantExpression', 'StringConstantExpression', 'ExpandableStringExpression', 'VariableExpression', 'ArrayLiteral',
    'ArrayExpression', 'Hashtable', 'ParenExpression', 'SubExpression', 'ScriptBlockExpression', 'BinaryExpression',
    'UnaryExpression', 'IndexExpression', 'MemberExpression', 'IfStatement', 'ExitStatement', 'MergingRedirection'

foreach ($node in $script.FindAll({ $true }, $true)) {
    if ($node -is [CommandAst]) {
        $argv = @($node.CommandElements | ForEach-Object { Get-Words $_ })
        $alias = ''
        if ($argv[0] -match '^[\w.]+\\([\w-]+)$') { $argv[0] = $Matches[1] }
        if ($aliases.ContainsKey($argv[0])) { $alias, $argv[0] = $argv[0], $aliases[$argv[0]] }
        if ($argv[0].Contains([char]0)) { $unknown += 'the name of a command is only known when it runs' }
        if ($argv[0] -in 'Invoke-Expression', 'Invoke-Command', 'Start-Process', 'Set-Alias', 'New-Alias', 'Add-Type', 'pwsh', 'bash', 'sh') {
            $unknown += "$($argv[0]) runs other commands"
        }
        $commands += @{ Argv = $argv; Alias = $alias; Text = $node.Extent.Text }
    } elseif ($node -is [FileRedirectionAst]) {
        if ($node.Location.Extent.Text -ne '$null') { $writes += (Get-Words $node.Location) -join "`0" }
    } elseif ($node -is [VariableExpressionAst] -and $node.VariablePath.IsDriveQualified -and $node.VariablePath.DriveName -ne 'env') {
        $unknown += 'it reads a drive through a variable'
    } elseif (($node.GetType().Name -replace 'Ast$') -notin $inert) {
        $unknown += "it uses $($node.GetType().Name -replace 'Ast$')"
    }
}
@{ Commands = $commands; Writes = $writes; Unknown = $unknown } | ConvertTo-Json -Depth 4 -Compress
