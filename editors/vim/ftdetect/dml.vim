autocmd BufNewFile,BufRead *.dml set filetype=dml
