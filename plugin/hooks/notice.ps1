# notice.sh, for Windows without Git Bash.
$told = Join-Path $env:CLAUDE_PLUGIN_DATA told
if (Get-Command backstory -CommandType Application -ErrorAction Ignore) {
    Remove-Item -LiteralPath $told -ErrorAction Ignore
} elseif (-not (Test-Path -LiteralPath $told)) {
    Get-Content -LiteralPath (Join-Path $PSScriptRoot notice.json)
    New-Item -ItemType File -Path $told -Force | Out-Null
}
