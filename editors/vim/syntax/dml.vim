" Syntax of DML. Any name before a parenthesis is a call, so no list of builtins is needed.
if exists("b:current_syntax")
  finish
endif

syntax iskeyword @,48-57,_,.

syntax match dmlOperator "%\*%\|%/%\|%%\|<-\|[-+*/^<>=!&|:]"
syntax match dmlCall "\<\a\k*\ze\s*("
syntax match dmlNamespace "\<\a\k*::"
syntax match dmlType "\c\<\%(matrix\|frame\|list\|scalar\)\>\%(\s*[(=]\)\@!"
syntax match dmlType "\c\<\%(boolean\|int\|integer\|double\|string\|unknown\)\>\%(\s*[(=]\)\@!"
syntax match dmlNumber "\<\%(\d\+\.\=\d*\|\.\d\+\)\%([eE][-+]\=\d\+\)\="
syntax match dmlArgument "\$\k\+"

syntax keyword dmlConditional if else
syntax keyword dmlRepeat for parfor while in
syntax keyword dmlKeyword function return break continue
syntax keyword dmlInclude source setwd as
syntax keyword dmlConstant TRUE FALSE NaN Inf pi

syntax match dmlEscape +\\[btnfr"'\\]+ contained
syntax region dmlString start=+"+ end=+"+ contains=dmlEscape
syntax region dmlString start=+'+ end=+'+ contains=dmlEscape
syntax match dmlComment "#.*" contains=@Spell
syntax region dmlComment start="/\*" end="\*/" contains=@Spell
syntax sync minlines=200

highlight default link dmlOperator Operator
highlight default link dmlCall Function
highlight default link dmlNamespace Include
highlight default link dmlType Type
highlight default link dmlNumber Number
highlight default link dmlArgument PreProc
highlight default link dmlConditional Conditional
highlight default link dmlRepeat Repeat
highlight default link dmlKeyword Keyword
highlight default link dmlInclude Include
highlight default link dmlConstant Constant
highlight default link dmlEscape SpecialChar
highlight default link dmlString String
highlight default link dmlComment Comment

let b:current_syntax = "dml"
