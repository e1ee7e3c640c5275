from evalframe.cli import main

main()
